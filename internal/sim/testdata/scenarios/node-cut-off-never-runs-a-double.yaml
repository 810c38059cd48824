# The test's own check of the agents' processes holds that the two never overlap.
kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 1, mem: 8GiB}}]
events:
  - {at: 0s, nodeDown: n2}
  - {at: 2m, apply: {kind: service, job: db/prod/main, atMostOnce: true, resources: {cpus: 1}, command: serve}}
  - {at: 3m, nodeUp: n2}
  - {at: 5m, nodeDown: n1}
  - {at: 7m, nodeUp: n1}
# expect count * ASSIGNED = 2
# expect last * RUNNING = 6m..7m
# expect at 30m * RUNNING = 1
