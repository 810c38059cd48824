kind: scenario
until: 401s
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 3, command: v1}}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 9}, command: v2, update: {deadline: 300s}}}
  - {at: 300s, failover: 10s}
# expect times shop/prod/web/0 RUNNING = 0s
# expect count shop/prod/web/[12] ASSIGNED = 2
# expect update shop/prod/web ROLLED_BACK
# survives failovers
