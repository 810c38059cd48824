# The large task could take back its queue's guarantee from the service. But the production
# work that waits behind it would evict it at once, so the service is left alone.
kind: scenario
until: 99m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: ml, capacity: 80%}, {name: web, capacity: 20%}]}}
  - {at: 0s, apply: {kind: quota, role: bob, quota: {cpus: 100, mem: 8GiB}}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, queue: web, resources: {cpus: 3}, command: serve}, startsIn: 30s, stopsIn: 5s}
  - {at: 0s, apply: {kind: batch, job: bob/dev/prod, queue: ml, tier: production, instances: 20, resources: {cpus: 4}, command: work}, runsFor: 5m}
  - {at: 1m, apply: {kind: batch, job: ann/dev/large, queue: ml, resources: {cpus: 6}, command: work}, runsFor: 1m}
# expect count * PREEMPTING = 0
# expect count bob/dev/prod FINISHED = 19
