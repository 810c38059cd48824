# The task waits for room on a node that suits it when its job drops its availability.
kind: scenario
until: 10m
nodes: [{name: n1, resources: {cpus: 4, mem: 8GiB}, attributes: {rack: a}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/dev/work, resources: {cpus: 3}, command: work, constraints: [{attribute: rack, in: [a]}], availability: {maxDown: 1}}}
  - {at: 1m, nodeDown: n1}
  - {at: 61s, nodeUp: n1, attributes: {rack: b}}
  - {at: 2m, apply: {kind: batch, job: a/dev/work, resources: {cpus: 3}, command: work, constraints: [{attribute: rack, in: [a]}]}}
# expect always a/dev/work RUNNING from=1s = 1
