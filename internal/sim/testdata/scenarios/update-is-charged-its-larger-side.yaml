# Two instances of 2 cpus become four of 1 within a quota of 4, so additions wait for the room.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: shop, quota: {cpus: 4, mem: 8GiB}}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, tier: production, instances: 2, resources: {cpus: 2}, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, tier: production, instances: 4, resources: {cpus: 1}, command: v2}}
# expect first shop/prod/web/[23] PENDING = 301s..
# expect at 1h shop/prod/web RUNNING = 4
# expect update shop/prod/web ROLLED_FORWARD
# survives failovers
