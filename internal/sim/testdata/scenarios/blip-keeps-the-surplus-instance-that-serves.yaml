kind: scenario
until: 5m
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 2, command: work}, startsIn: [never, 1s]}
  - {at: 1m, scale: s/p/web, to: 1}
  - {at: 2m, unhealthy: s/p/web, for: 5s}
# expect always s/p/web/1 RUNNING from=2m6s = 1
