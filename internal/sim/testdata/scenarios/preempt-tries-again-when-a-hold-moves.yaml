# The production gang needs GPUs that are held for the gang of another queue, until
# work that needs none takes over that queue's hold.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 16GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: x, capacity: 50%, queues: [{name: a, capacity: 1w}, {name: b, capacity: 1w}]}, {name: c, capacity: 50%}]}}
  - {at: 0s, apply: {kind: quota, role: ann, quota: {cpus: 100, mem: 100GiB}}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/base, queue: c, tier: production, instances: 8, resources: {cpus: 1, mem: 4GiB}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/held, queue: b, gang: true, instances: 4, resources: {cpus: 2, mem: 4GiB, gpus: 1}, command: work}}
  - {at: 2m, apply: {kind: batch, job: ann/dev/victim, queue: a, instances: 4, resources: {cpus: 4, mem: 8GiB}, command: work}}
  - {at: 3m, apply: {kind: batch, job: ann/dev/x, queue: a, tier: production, gang: true, instances: 2, resources: {cpus: 1, mem: 4GiB, gpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: ann/dev/urgent, queue: b, priority: 1, gang: true, instances: 4, resources: {cpus: 1, mem: 4GiB}, command: work}}
# expect at 10m30s ann/dev/x RUNNING = 2
