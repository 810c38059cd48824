# The backlog is older, and its small tasks would take each cpu as it comes free.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, drain: n2}
  - {at: 1s, apply: {kind: batch, job: ml/dev/sweep, instances: 200, priority: 5, resources: {cpus: 1}, command: work}, runsFor: [5m, 10m, 15m, 20m]}
  - {at: 1m, apply: {kind: service, job: ops/prod/ship, everyNode: true, resources: {cpus: 2}, command: ship}}
  - {at: 30m, return: n2}
# expect times ops/prod/ship RUNNING = 10m1s 30m
# expect count * PREEMPTING = 0
