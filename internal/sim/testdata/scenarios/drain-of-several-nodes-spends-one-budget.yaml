kind: scenario
until: 1h
nodes: [{name: old, count: 3, resources: {cpus: 2, mem: 64GiB}}, {name: new, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, drain: new}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, instances: 6, resources: {cpus: 1}, command: serve}, startsIn: 30s, stopsIn: 5s}
  - {at: 2m, return: new}
  - {at: 5m, drain: [old1, old2]}
  - {at: 310s, drain: old3}
# expect always * RUNNING from=1m = 5..
# expect at 1h * RUNNING on=new = 6
# expect count * ASSIGNED = 12
# expect last * RUNNING = 560s
# survives failovers
