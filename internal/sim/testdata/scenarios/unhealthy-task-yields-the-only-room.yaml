kind: scenario
until: 20m
nodes: [{name: n, count: 1, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, command: work, resources: {cpus: 1}, availability: {maxDown: 0}}}
  - {at: 2m, unhealthy: s/p/web, for: 10m}
# expect first s/p/web FAILED = 3m
# expect at 20m s/p/web RUNNING = 1
