# One of four nodes is away for ten minutes, and a backlog is ahead of the gang in line.
kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 1s, apply: {kind: batch, job: ann/dev/train, gang: true, instances: 4, resources: {gpus: 8}, command: work}}
  - {at: 5s, apply: {kind: batch, job: bob/dev/backlog, priority: 1, instances: 100, resources: {gpus: 1}, timeLimit: 24h, command: work}, runsFor: 20h}
  - {at: 100s, nodeCrash: n1}
  - {at: 700s, nodeUp: n1}
# expect at 710s ann/dev/train RUNNING = 4
# expect count bob/dev/backlog ASSIGNED = 0
