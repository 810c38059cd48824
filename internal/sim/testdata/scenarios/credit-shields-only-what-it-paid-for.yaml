# Queue a's credit pays for one task, and three more of the job borrow. Queue b takes
# those three back at once, and a new leader still leaves the one alone.
kind: scenario
until: 4h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 1w}, {name: b, capacity: 7w}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/early, queue: b, instances: 32, resources: {gpus: 1}, command: work}, runsFor: 2h}
  - {at: 2s, apply: {kind: batch, job: ann/dev/large, queue: a, instances: 4, resources: {gpus: 8}, timeLimit: 1h, command: work}, runsFor: 59m}
  - {at: 130m, apply: {kind: batch, job: bob/dev/late, queue: b, instances: 28, resources: {gpus: 1}, command: work}, runsFor: 2h}
  - {at: 140m, failover: 1s}
# expect at 129m ann/dev/large RUNNING = 4
# expect at 131m bob/dev/late RUNNING = 24
# expect at 170m ann/dev/large RUNNING = 1
