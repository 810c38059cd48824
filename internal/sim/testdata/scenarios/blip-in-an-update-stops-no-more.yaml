kind: scenario
until: 20m
nodes: [{name: n, count: 4, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 4, command: work, availability: {minUp: 3}, update: {batch: 4}}, startsIn: 30s}
  - {at: 2m, apply: {<<: *web, command: more}, startsIn: 30s}
  - {at: 2m5s, unhealthy: s/p/web, for: 5s}
# expect always s/p/web RUNNING from=2m11s = 3..
