kind: scenario
until: 10m
nodes: [{name: n, count: 1, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/dev/sweep, instances: 6, resources: {cpus: 1}, command: work}, runsFor: 1s, exits: [0, 1, 1, 1, 1, 0]}
# expect times a/dev/sweep FINISHED = 1s 6s
# expect count a/dev/sweep FAILED = 4
