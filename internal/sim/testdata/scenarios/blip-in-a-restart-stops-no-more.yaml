kind: scenario
until: 10m
nodes: [{name: n, count: 4, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 4, command: work, availability: {minUp: 3}}, startsIn: 30s}
  - {at: 2m, restart: s/p/web}
  - {at: 2m5s, unhealthy: s/p/web, for: 5s}
# expect always s/p/web RUNNING from=2m11s = 3..
# expect times s/p/web RESTARTING = 2m 160s 200s 240s
# survives failovers
