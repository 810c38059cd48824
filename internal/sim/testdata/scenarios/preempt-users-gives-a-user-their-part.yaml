# survives failovers
# Bob takes his half from ann. Neither is then above their part, so cy must wait.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 32, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fair, minUserLimitPercent: 50, preemptUsers: true}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/many, instances: 8, resources: {gpus: 1}, timeLimit: 48h, command: work}, runsFor: 47h}
  - {at: 10m, apply: {kind: batch, job: bob/dev/many, instances: 8, resources: {gpus: 1}, timeLimit: 48h, command: work}, runsFor: 47h}
  - {at: 20m, apply: {kind: batch, job: cy/dev/late, resources: {gpus: 1}, command: work}, runsFor: 1h}
# expect count ann/dev/many PREEMPTING message=part = 4
# expect at 15m bob/dev/many RUNNING = 4
# expect count * PREEMPTING = 4
# expect count cy/dev/late RUNNING = 0
