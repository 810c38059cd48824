kind: scenario
until: 20m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 2, command: work, availability: {maxDown: 0, surge: 2}}, startsIn: 30s}
  - {at: 2m, apply: {<<: *web, command: more}, startsIn: 10s, runsFor: [20s, 1h], exits: 1}
  - {at: 2m5s, unhealthy: s/p/web, for: 40s}
# expect always s/p/web/1 RUNNING from=2m11s = 1..
# expect update s/p/web ROLLED_BACK
