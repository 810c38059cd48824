kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/small, instances: 200, resources: {cpus: 1}, command: work}, runsFor: [10s, 25s, 35s, 45s]}
  - {at: 1s, apply: {kind: batch, job: bob/dev/gang, priority: 1, gang: true, instances: 4, resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect times bob/dev/gang ASSIGNED = 45s 45s 45s 45s
# survives failovers
