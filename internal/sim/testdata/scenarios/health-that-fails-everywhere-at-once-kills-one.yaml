kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 4, availability: {minUp: 3}, command: work}}
  - {at: 5m, unhealthy: s/p/web, for: 5s}
  - {at: 10m, unhealthy: s/p/web}
# expect count s/p/web STARTING reason=unhealthy to=9m = 4
# expect times s/p/web FAILED reason=unhealthy = 5m 600s 610s 620s 630s
# expect at 305s s/p/web RUNNING = 4
# expect at 1h s/p/web RUNNING = 4
# survives failovers
