kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 4, command: v2, update: {watch: 1m}}, runsFor: [forever, forever, 20s, forever], exits: 1}
# expect last shop/prod/web/2 RUNNING = 440s
# expect last shop/prod/web/1 RUNNING = 500s
# expect last shop/prod/web/0 RUNNING = 560s
# expect count shop/prod/web/3 ASSIGNED = 1
# expect always shop/prod/web RUNNING = 3..
# expect update shop/prod/web ROLLED_BACK
# survives failovers
