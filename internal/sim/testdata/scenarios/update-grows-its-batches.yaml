kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 20, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 20, command: v2, update: {batch: [2, 3, 5], watch: 1m}}}
# expect count * ASSIGNED from=5m to=5m = 2
# expect count * ASSIGNED from=6m to=6m = 3
# expect count * ASSIGNED from=7m to=7m = 5
# expect count * ASSIGNED from=8m to=8m = 5
# expect count * ASSIGNED from=9m to=9m = 5
# expect count * ASSIGNED = 40
# expect update shop/prod/web ROLLED_FORWARD
# survives failovers
