kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 1, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: db/prod/main, atMostOnce: true, instances: 2, resources: {cpus: 1}, command: serve}}
  - {at: 5m, nodeDown: n1}
  - {at: 310s, nodeUp: n1}
# expect count * ASSIGNED = 2
# expect at 30m * RUNNING = 2
# survives failovers
