kind: scenario
until: 3h
nodes: [{name: n, count: 8, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/j, maxFailures: -1, command: work}}
  - {at: 0s, apply: {kind: service, job: r/p/web, command: work}}
  - {at: 5m, nodeCrash: n1}
  - {at: 10m, nodeCrash: n2}
  - {at: 15m, nodeCrash: n3}
  - {at: 20m, nodeCrash: n4}
  - {at: 25m, nodeCrash: n5}
# expect count r/d/j ASSIGNED = 5
# expect count r/p/web ASSIGNED = 5
# expect at 1h * ACTIVE = 0
