kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: shop, quota: {cpus: 4, mem: 8GiB}}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/spare, priority: 5, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/other-role, priority: 9, resources: {cpus: 1}, command: work}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, tier: production, resources: {cpus: 2}, command: serve}}
# expect count * PREEMPTING to=4m = 0
# expect count * PREEMPTING = 2
# expect first shop/prod/web RUNNING = 5m..330s
# expect count bob/dev/other-role ASSIGNED = 0
