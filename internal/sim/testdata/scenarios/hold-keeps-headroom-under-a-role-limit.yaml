kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: ann, limit: {cpus: 4}}}
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/first, instances: 4, resources: {cpus: 1}, command: work}, runsFor: [10s, 25s, 35s, 45s]}
  - {at: 1s, apply: {kind: batch, job: ann/dev/wide, resources: {cpus: 4}, command: work}, runsFor: 1m}
  - {at: 2s, apply: {kind: batch, job: ann/dev/small, instances: 100, resources: {cpus: 1}, command: work}, runsFor: 37s}
  - {at: 3s, apply: {kind: batch, job: bob/dev/other, instances: 2, resources: {cpus: 1}, command: work}}
# expect times ann/dev/wide RUNNING = 45s
# expect times bob/dev/other RUNNING = 3s 3s
