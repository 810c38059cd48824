# The service moves to queue b, and its 4 cpus in queue a are kept for a rollback. So a has no guarantee left to take back.
kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, queue: a, resources: {cpus: 4}, command: serve}}
  - {at: 2s, apply: {kind: batch, job: bob/dev/backlog, queue: b, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, queue: b, resources: {cpus: 3}, command: serve, update: {watch: 4m}}}
  - {at: 2m, apply: {kind: batch, job: ann/dev/late, queue: a, resources: {cpus: 2}, command: work}}
# expect count */*/* PREEMPTING to=299s = 0
# expect update shop/prod/web ROLLED_FORWARD
# expect at 10m ann/dev/late RUNNING = 1
