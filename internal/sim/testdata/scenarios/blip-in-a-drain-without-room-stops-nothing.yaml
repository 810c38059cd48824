kind: scenario
until: 30m
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 4, command: work, availability: {minUp: 3}}}
  - {at: 2m, drain: n1}
  - {at: 5m, unhealthy: s/p/web, for: 5s}
# expect always s/p/web RUNNING from=5m6s = 4
# survives failovers
