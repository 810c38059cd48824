kind: scenario
until: 30m
nodes: [{name: n, count: 300, resources: {cpus: 2, mem: 8GiB}, attributes: {rack: a}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 300, resources: {cpus: 1.5}, command: serve}}
  - {at: 5m, failover: 2m, reconnectOver: 20s}
  - {at: 6m, nodeCrash: n7}
# expect count * ENDED = 1
# expect count * LOST on=n7 = 1
# expect count * PARTITIONED = 1
# expect count * PENDING = 301
