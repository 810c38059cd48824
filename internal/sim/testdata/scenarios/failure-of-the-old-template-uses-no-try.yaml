kind: scenario
until: 30m
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &work {kind: batch, job: a/dev/work, instances: 2, resources: {mem: 1GiB}, command: work}, runsFor: [1m, 5m], exits: 137}
  - {at: 2m, apply: {<<: *work, resources: {mem: 4GiB}}, runsFor: 5m}
# expect times a/dev/work FINISHED = 7m 10m
