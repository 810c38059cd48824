kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/a, instances: 3, timeLimit: 1m, retryOn: [75, time-limit], command: work}, runsFor: [1s, 1s, 1h], exits: [75, 1, 0]}
  - {at: 0s, apply: {kind: batch, job: ml/dev/endless, maxFailures: -1, retryOn: 75, command: work}, exits: 2}
# expect count ml/dev/a/0 FAILED = 3
# expect count ml/dev/a/1 FAILED = 1
# expect count ml/dev/a/2 FAILED reason=time-limit = 3
# expect count ml/dev/endless FAILED = 1
