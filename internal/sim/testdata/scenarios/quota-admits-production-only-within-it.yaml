kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: shop/prod/web, tier: production, instances: 2, resources: {cpus: 1, mem: 1GiB}, command: serve}}
  - {at: 1m, apply: {kind: quota, role: shop, quota: {cpus: 3, mem: 8GiB}}}
  - {at: 2m, apply: *web}
  - {at: 3m, scale: shop/prod/web, to: 4}
  - {at: 4m, scale: shop/prod/web, to: 3}
  - {at: 10m, apply: {kind: quota, role: shop, quota: {cpus: 2, mem: 8GiB}}}
  - {at: 11m, scale: shop/prod/web, to: 1}
# expect refused 0s quota
# expect refused 3m quota
# expect refused 10m cpus
# expect times shop/prod/web RUNNING = 2m 2m 4m
# expect at 1h shop/prod/web ACTIVE = 1
