kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, drain: n2}
  - {at: 1s, apply: {kind: batch, job: ml/dev/sweep, instances: 200, priority: 5, resources: {cpus: 1}, command: work}, runsFor: 2h}
  - {at: 1m, apply: {kind: service, job: ml/prod/ship, everyNode: true, resources: {cpus: 1}, command: ship}}
  - {at: 30m, return: n2}
# expect times ml/prod/ship RUNNING = 1m 30m
# expect times * PREEMPTING = 1m
