kind: scenario
until: 20m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 4, command: work}, startsIn: [3m, 1s, 1s, 1s]}
  - {at: 1m, scale: s/p/web, to: 1}
  - {at: 2m, apply: {<<: *web, instances: 1}, startsIn: [3m, 1s, 1s, 1s]}
# expect always s/p/web RUNNING from=1s = 1..
# expect times s/p/web KILLING reason=scaled-down = 1m 1m 190s
# expect at 20m s/p/web/0 ACTIVE = 1
# expect at 20m s/p/web ACTIVE = 1
# survives failovers
