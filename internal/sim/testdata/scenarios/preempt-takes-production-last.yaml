kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 25%}, {name: b, capacity: 75%}]}}
  - {at: 0s, apply: {kind: quota, role: ann, quota: {cpus: 4, mem: 8GiB}}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/spare, queue: a, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/prod/firm, queue: a, tier: production, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 5m, apply: {kind: batch, job: bob/dev/y, queue: b, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/z, queue: b, instances: 5, resources: {cpus: 1}, command: work}}
# expect count ann/dev/spare PREEMPTING to=330s = 2
# expect count ann/prod/firm PREEMPTING to=9m = 0
# expect count ann/prod/firm PREEMPTING = 1
# expect at 1h bob/* RUNNING = 3
