# There is nowhere else to go, so nothing is stopped until the timeout.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 3, command: serve}}
  - {at: 5m, drain: n, timeout: 10m}
  - {at: 30m, return: n}
# expect times * DRAINING = 15m 15m 15m
# expect times * RUNNING from=1m = 30m 30m 30m
# survives failovers
