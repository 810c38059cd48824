kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fair}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, instances: 50, resources: {cpus: 1}, command: work}, runsFor: 10m}
  - {at: 15m, apply: {kind: batch, job: bob/dev/y, resources: {cpus: 1}, command: work}, runsFor: 10m}
# expect times bob/dev/y RUNNING = 20m
