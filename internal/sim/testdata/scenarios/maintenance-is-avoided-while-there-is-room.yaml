kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, maintenance: n1}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, instances: 2, resources: {cpus: 1}, command: serve}}
  - {at: 2m, apply: {kind: service, job: shop/prod/more, resources: {cpus: 1}, command: serve}}
# expect count shop/prod/web RUNNING on=n2 = 2
# expect times shop/prod/more RUNNING on=n1 = 2m
