# Tasks that were in line already must not start when room comes. A retry counts too.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/big, resources: {cpus: 8}, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: ml/dev/sweep, instances: 6, maxFailures: 3, command: work}, runsFor: 1m, exits: [1, 0, 0, 0, 0, 0]}
  - {at: 2s, apply: {kind: batch, job: ml/dev/sweep, instances: 6, maxFailures: 3, maxRunning: 2, command: work}, runsFor: 1m, exits: [1, 0, 0, 0, 0, 0]}
# expect always ml/dev/sweep PLACED = ..2
# expect at 3s ml/dev/sweep PENDING = 2
# expect count ml/dev/sweep FINISHED = 5
# expect count ml/dev/sweep FAILED = 3
