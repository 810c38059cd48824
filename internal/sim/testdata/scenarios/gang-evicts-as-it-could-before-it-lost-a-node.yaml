# The gang fills its guarantee of 32 GPUs. With a node lost that is only 25.6, but the gang still takes a node from the guest.
kind: scenario
until: 1h
nodes: [{name: n, count: 5, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: ml, capacity: 80%}, {name: idle, capacity: 20%}, {name: guest, capacity: 0%}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/train, queue: ml, gang: true, instances: 4, resources: {gpus: 8}, command: work}}
  - {at: 5s, apply: {kind: batch, job: bob/dev/guest, queue: guest, instances: 40, resources: {gpus: 1}, command: work}}
  - {at: 100s, nodeCrash: n1}
# expect at 10m ann/dev/train RUNNING = 4
# expect count bob/dev/guest PREEMPTING = 8
# expect count bob/dev/guest ASSIGNED = 8
