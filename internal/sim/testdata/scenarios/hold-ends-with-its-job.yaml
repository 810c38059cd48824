kind: scenario
until: 5m
nodes: [{name: n, count: 2, resources: {cpus: 64, mem: 256GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/first, instances: 16, resources: {gpus: 1}, command: work}, runsFor: [10s, 1h]}
  - {at: 1s, apply: {kind: batch, job: ann/dev/backlog, instances: 100, resources: {gpus: 1}, command: work}}
  - {at: 2s, apply: {kind: batch, job: bob/dev/large, priority: 1, resources: {gpus: 8}, command: work}}
  - {at: 60s, kill: bob/dev/large}
# expect at 59s ann/dev/* RUNNING = 8..15
# expect at 60s ann/dev/* RUNNING = 16
