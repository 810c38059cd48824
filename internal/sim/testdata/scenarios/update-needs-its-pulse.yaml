kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 4, command: v2, update: {watch: 1m, pulse: 90s}}}
  - {at: 10m, pulse: shop/prod/web}
  - {at: 20m, pause: shop/prod/web}
  - {at: 21m, pulse: shop/prod/web}
# expect times * ASSIGNED from=1m = 10m 11m
# expect update shop/prod/web ROLL*_FORWARD_PAUSED
# survives failovers
