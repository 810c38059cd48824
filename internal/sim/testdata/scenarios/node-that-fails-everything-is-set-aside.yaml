kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, nodeBroken: n2}
  - {at: 0s, apply: {kind: batch, job: r/d/j, instances: 12, maxFailures: 3, resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect count r/d/j FINISHED = 12
# expect last r/d/j FAILED = ..1s
