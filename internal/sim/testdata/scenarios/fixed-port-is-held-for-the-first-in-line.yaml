# The large job waits for cpus. A small one that would still have its port then does not go ahead.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/d/first, resources: {cpus: 2}, timeLimit: 11m, command: work}, runsFor: 10m}
  - {at: 1s, apply: {kind: batch, job: a/d/large, priority: 0, resources: {cpus: 3}, timeLimit: 11m, ports: [{name: p, number: 9000}], command: work}, runsFor: 10m}
  - {at: 2s, apply: {kind: batch, job: b/d/small, resources: {cpus: 1}, timeLimit: 20h, ports: [{name: p, number: 9000}], command: work}, runsFor: 1h}
# expect times a/d/large RUNNING = 10m
# expect times b/d/small RUNNING = 20m
