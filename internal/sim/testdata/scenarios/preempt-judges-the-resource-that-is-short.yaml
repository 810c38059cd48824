# Queue b is far above its guarantee of cpus, and is still owed its gpus.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 32, mem: 64GiB, gpus: 4}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/gpus, queue: a, instances: 4, resources: {cpus: 1, gpus: 1}, command: work}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/cpus, queue: b, instances: 2, resources: {cpus: 10}, command: work}}
  - {at: 5m, apply: {kind: batch, job: bob/dev/gpus, queue: b, instances: 4, resources: {cpus: 1, gpus: 1}, command: work}}
# expect at 330s bob/dev/gpus RUNNING = 2
# expect count * PREEMPTING = 2
