kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%, minRunTime: 10m}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/y, queue: b, resources: {cpus: 1}, command: work}}
# expect first * PREEMPTING = 10m..630s
# expect first bob/dev/y RUNNING = 10m..630s
# survives failovers
