kind: scenario
until: 20m
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, command: work, availability: {maxDown: 0}}, startsIn: 4m}
  - {at: 400s, unhealthy: s/p/web, for: 5s}
# expect always s/p/web RUNNING from=406s = 1..
# expect at 20m s/p/web ACTIVE = 1
