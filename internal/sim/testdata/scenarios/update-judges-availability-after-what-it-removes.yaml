# Two of four may be down, but only one of three. Instance 2 needs the room of instance 3,
# and once that has gone it waits until both of the others are up.
kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 3, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, resources: {cpus: 1}, availability: {minUp: 50%, upFor: 1m}, command: old}}
  - {at: 5m, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 1}, constraints: [{attribute: node, in: [n2]}], availability: {minUp: 50%, upFor: 1m}, update: {watch: 5s}, command: new}}
# expect times shop/prod/web/3 KILLING = 6m
# expect times shop/prod/web/2 RESTARTING = 365s
# expect update shop/prod/web ROLLED_FORWARD
