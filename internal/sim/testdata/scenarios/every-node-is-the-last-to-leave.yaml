# While the batch task finishes, the shipper crashes and is started again on the draining node.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ops/prod/ship, everyNode: true, command: ship}, runsFor: 12m, exits: 1}
  - {at: 0s, apply: {kind: batch, job: ml/dev/train, command: work}, runsFor: 20m}
  - {at: 5m, drain: n}
  - {at: 50m, return: n}
# expect times ops/prod/ship RUNNING = 0s 12m 50m
# expect times ops/prod/ship KILLED reason=drained = 20m
# expect always ops/prod/ship ACTIVE from=21m to=49m = 0
