# Instance 0 fails its step and keeps both tasks, so instance 1's second task is one more than was admitted.
kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: shop, quota: {cpus: 4, mem: 64GiB, disk: 100GiB}}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, tier: production, instances: 2, resources: {cpus: 1}, availability: {maxDown: 0}, command: old}}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, tier: production, instances: 2, resources: {cpus: 1}, availability: {maxDown: 0}, update: {deadline: 2m, maxFailedInstances: 1}, command: new}, startsIn: never}
  - {at: 4m, apply: {kind: service, job: shop/prod/more, tier: production, resources: {cpus: 1}, command: serve}}
# expect at 4m shop/prod/web ACTIVE = 4
# expect refused 4m quota
