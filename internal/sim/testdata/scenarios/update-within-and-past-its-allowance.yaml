kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: [{kind: service, job: shop/prod/tolerant, instances: 3, command: v1}, {kind: service, job: shop/prod/stays, instances: 3, command: v1}]}
  - at: 5m
    apply:
      - {kind: service, job: shop/prod/tolerant, instances: 3, command: v2, update: {maxFailedInstances: 1}, availability: {maxDown: 2}}
      - {kind: service, job: shop/prod/stays, instances: 3, command: v2, update: {rollback: false}}
    runsFor: [forever, 20s, forever]
    exits: 1
# expect update shop/prod/tolerant ROLLED_FORWARD
# expect update shop/prod/stays FAILED
# expect count shop/prod/stays/0 ASSIGNED = 2
# expect count shop/prod/stays/2 ASSIGNED = 1
