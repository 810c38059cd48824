kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, command: serve}, startsIn: 30s}
  - {at: 5m, restart: shop/prod/web}
# expect count * RUNNING = 8
# expect always * RUNNING from=1m = 3..
# survives failovers
