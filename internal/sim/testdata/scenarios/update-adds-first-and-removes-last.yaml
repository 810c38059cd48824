kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 2, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 3, command: v2, update: {watch: 1m}}}
  - {at: 20m, apply: {kind: service, job: shop/prod/web, instances: 2, command: v3, update: {watch: 1m}}}
# expect times shop/prod/web/2 RUNNING = 5m
# expect times shop/prod/web/0 RUNNING = 0s 6m 20m
# expect times shop/prod/web/1 RUNNING = 0s 7m 21m
# expect times shop/prod/web/2 KILLED = 22m
# expect update shop/prod/web ROLLED_FORWARD
# survives failovers
