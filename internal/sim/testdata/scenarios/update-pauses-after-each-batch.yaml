kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 6, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 6, command: v2, update: {batch: [1, 2, 3], pauseAfterBatch: true}}, startsIn: [1s, 1s, 2m]}
  - {at: 10m, resume: shop/prod/web}
  - {at: 20m, failover: 30s}
  - {at: 40m, resume: shop/prod/web}
# expect times * ASSIGNED from=1m = 5m 10m 10m 40m 40m 40m
# expect count * ASSIGNED = 12
# expect update shop/prod/web ROLLED_FORWARD
# survives failovers
