# While the gang is being evicted, the cpu job holds room on its node. The hold for
# the GPUs there must not count that room as gone when the cpu job comes to take it.
kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 8, mem: 16GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: x, capacity: 50%, queues: [{name: a, capacity: 1w}, {name: b, capacity: 1w}]}, {name: c, capacity: 50%}]}}
  - {at: 0s, apply: {kind: quota, role: ann, quota: {cpus: 100, mem: 100GiB}}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/gpus, queue: c, instances: 8, resources: {cpus: 1, mem: 1GiB, gpus: 2}, command: work}}
  - {at: 100s, apply: {kind: batch, job: ann/dev/filler, queue: c, instances: 6, resources: {cpus: 2, mem: 4GiB}, command: work}}
  - {at: 200s, apply: {kind: batch, job: ann/dev/gang, queue: a, gang: true, instances: 2, resources: {cpus: 4, mem: 4GiB, gpus: 0.5}, command: work}}
  - {at: 300s, apply: {kind: batch, job: ann/dev/cpus, queue: c, instances: 8, resources: {cpus: 4, mem: 1GiB}, command: work}}
  - {at: 400s, apply: {kind: batch, job: ann/dev/small, queue: a, instances: 2, resources: {cpus: 1, mem: 1GiB}, command: work}}
  - {at: 500s, apply: {kind: batch, job: ann/dev/urgent, queue: a, tier: production, priority: 1, instances: 8, resources: {cpus: 1, mem: 1GiB, gpus: 2}, command: work}}
# expect at 500s ann/dev/cpus RUNNING = 2
