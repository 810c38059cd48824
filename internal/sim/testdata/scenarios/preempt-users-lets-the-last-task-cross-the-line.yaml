# survives failovers
# A third of 6 GPUs is 2, though 33% is 1.98. Di then gets one, and a second would only change who is short.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 32, mem: 64GiB, gpus: 6}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, minUserLimitPercent: 33, preemptUsers: true}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/many, instances: 6, resources: {gpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/many, instances: 6, resources: {gpus: 1}, command: work}}
  - {at: 20m, apply: {kind: batch, job: cy/dev/many, instances: 6, resources: {gpus: 1}, command: work}}
  - {at: 30m, apply: {kind: batch, job: di/dev/many, instances: 6, resources: {gpus: 1}, command: work}}
# expect at 15m bob/dev/many RUNNING = 2
# expect at 25m bob/dev/many RUNNING = 2
# expect at 25m cy/dev/many RUNNING = 2
# expect at 1h di/dev/many RUNNING = 1
# expect count * PREEMPTING = 5
