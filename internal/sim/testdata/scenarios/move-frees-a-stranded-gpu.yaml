# survives failovers
# Work without GPUs borrowed the GPU node's cpus. It is inside its guarantee by now, and the other node is idle.
kind: scenario
until: 2h
nodes: [{name: cpu, resources: {cpus: 16, mem: 64GiB}}, {name: gpu, resources: {cpus: 16, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: etl, capacity: {cpus: 50%, mem: 50%, gpus: 0%}}, {name: ml, capacity: {cpus: 50%, mem: 50%, gpus: 100%}}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/short, queue: etl, instances: 16, resources: {cpus: 1}, command: work}, runsFor: 10m}
  - {at: 2s, apply: {kind: batch, job: ann/dev/long, queue: etl, instances: 16, resources: {cpus: 1}, command: work}, runsFor: 20h}
  - {at: 20m, apply: {kind: batch, job: bob/dev/train, queue: ml, resources: {cpus: 1, gpus: 1}, command: work}}
# expect times bob/dev/train RUNNING = 20m..25m
# expect count * PREEMPTING = 1
# expect count ann/dev/long PREEMPTING message=moved = 1
# expect at 30m ann/dev/long RUNNING = 16
