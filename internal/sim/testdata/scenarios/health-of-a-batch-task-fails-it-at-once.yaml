kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/j, instances: 3, command: work}}
  - {at: 5m, unhealthy: r/d/j}
# expect times r/d/j FAILED reason=unhealthy = 5m 5m 5m
# expect count r/d/j ASSIGNED = 3
