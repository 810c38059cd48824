# Half of 5 GPUs is 2.5. A third for bob would leave ann with 2, and the same claim.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 32, mem: 64GiB, gpus: 5}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, minUserLimitPercent: 50, preemptUsers: true}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/many, instances: 5, resources: {gpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/many, instances: 5, resources: {gpus: 1}, command: work}}
# expect at 1h bob/dev/many RUNNING = 2
# expect count * PREEMPTING = 2
