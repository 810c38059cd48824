# The node no longer suits the task, so it still moves once there is room.
kind: scenario
until: 1h
nodes:
  - {name: a, resources: {cpus: 2, mem: 8GiB}, attributes: {rack: r1}}
  - {name: b, resources: {cpus: 2, mem: 8GiB}, attributes: {rack: r1}}
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/fill, resources: {cpus: 2}, constraints: [{attribute: node, in: [b]}], command: work}, runsFor: 20m}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 2}, constraints: [{attribute: rack, in: [r1]}], availability: {maxDown: 0}, command: serve}}
  - {at: 1m, nodeUp: a, attributes: {rack: r2}}
  - {at: 2m, drain: a}
  - {at: 3m, return: a}
# expect times shop/prod/web RUNNING on=b = 20m
# expect at 30m shop/prod/web ACTIVE = 1
