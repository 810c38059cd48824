kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/dev/sweep, instances: 5, resources: {cpus: 1}, command: work}, runsFor: [1m, 1s, 1s, 1s, 1s], exits: [0, 1, 1, 1, 1]}
# expect always a/dev/sweep ACTIVE from=30m = 0
# expect count a/dev/sweep FINISHED = 1
