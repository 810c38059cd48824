kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 9}, availability: {maxDown: 1}, command: v1}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 1}, availability: {maxDown: 1}, command: v2}}
# expect at 10m shop/prod/web RUNNING = 3
# expect update shop/prod/web ROLLED_FORWARD
