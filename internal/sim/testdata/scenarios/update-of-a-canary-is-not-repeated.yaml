kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 3, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 3, command: v2, update: {instances: 1}}, startsIn: 10s}
  - {at: 10m, restart: shop/prod/web, instances: 0}
  - {at: 20m, apply: {kind: service, job: shop/prod/web, instances: 3, command: v2}, startsIn: 10s}
# expect times shop/prod/web/1 RUNNING = 0s 310s
# expect times shop/prod/web/0 RUNNING = 0s 10m 1210s
# expect count shop/prod/web/2 RUNNING = 2
# survives failovers
