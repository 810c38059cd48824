kind: scenario
until: 1h
nodes: [{name: old, resources: {cpus: 8, mem: 64GiB}}, {name: new, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, drain: new}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, instances: 4, availability: {minUp: 50%, upFor: 2m}, command: serve}}
  - {at: 2m, return: new}
  - {at: 5m, drain: old}
# expect times * DRAINING = 5m 5m 7m 7m
# survives failovers
