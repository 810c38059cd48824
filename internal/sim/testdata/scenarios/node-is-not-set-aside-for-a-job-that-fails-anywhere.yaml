kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/bad, instances: 30, maxFailures: 2, resources: {cpus: 1}, command: work}, runsFor: 100ms, exits: 1}
  - {at: 10s, apply: {kind: batch, job: r/d/good, instances: 6, resources: {cpus: 1}, command: work}}
# expect times r/d/good ASSIGNED = 10s 10s 10s 10s 10s 10s
