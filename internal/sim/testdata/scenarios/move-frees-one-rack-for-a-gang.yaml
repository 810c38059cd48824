# survives failovers
# Work without GPUs borrowed the cpus of every GPU node, and the other nodes are idle by now.
# Rack b takes two moves to clear, and rack a eight.
kind: scenario
until: 1h
nodes:
  - {name: cpu, count: 4, resources: {cpus: 16, mem: 64GiB}}
  - {name: a, count: 2, resources: {cpus: 16, mem: 64GiB, gpus: 8}, attributes: {rack: a}}
  - {name: b, count: 2, resources: {cpus: 16, mem: 64GiB, gpus: 8}, attributes: {rack: b}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: etl, capacity: {cpus: 50%, mem: 50%, gpus: 0%}}, {name: ml, capacity: {cpus: 50%, mem: 50%, gpus: 100%}}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/short, queue: etl, instances: 4, resources: {cpus: 16}, command: work}, runsFor: 10m}
  - {at: 2s, apply: {kind: batch, job: ann/dev/small, queue: etl, instances: 8, resources: {cpus: 4}, constraints: [{attribute: rack, notIn: [b]}], command: work}, runsFor: 20h}
  - {at: 3s, apply: {kind: batch, job: ann/dev/large, queue: etl, instances: 2, resources: {cpus: 16}, command: work}, runsFor: 20h}
  - {at: 20m, apply: {kind: batch, job: bob/dev/train, queue: ml, gang: true, instances: 2, resources: {cpus: 16, gpus: 8}, topology: {require: rack}, command: work}}
# expect count bob/dev/train RUNNING on=b* from=20m to=25m = 2
# expect count * PREEMPTING = 2
# expect count ann/dev/large PREEMPTING message=moved = 2
# expect at 30m ann/dev/* RUNNING = 10
