kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 3, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 6, resources: {cpus: 1}, availability: {maxDown: 1}, command: v1}, startsIn: 30s}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 6, resources: {cpus: 1}, availability: {maxDown: 1}, update: {batch: 3}, command: v2}, startsIn: 30s}
  - {at: 305s, drain: n2}
# expect always * RUNNING from=1m = 5..
# expect at 1h * RUNNING on=n2 = 0
# expect update shop/prod/web ROLLED_FORWARD
# survives failovers
