kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 4, command: v2, update: {batch: 2, watch: 30s}}, startsIn: [10s, 50s, 10s, 10s]}
  - {at: 310s, scale: shop/prod/web, to: 9}
  - {at: 320s, apply: {kind: service, job: shop/prod/web, instances: 4, command: v3}}
# expect times shop/prod/web ASSIGNED from=1m = 300s 300s 340s 380s
# expect count shop/prod/web ASSIGNED = 8
# expect always shop/prod/web RUNNING = 2..
# expect update shop/prod/web ROLLED_FORWARD
# expect refused 310s update
# expect refused 320s update
# survives failovers
