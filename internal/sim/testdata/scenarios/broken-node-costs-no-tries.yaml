kind: scenario
until: 5h
nodes: [{name: n, count: 3, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, nodeBroken: n1}
  - {at: 1s, apply: {kind: batch, job: a/dev/tries, instances: 12, maxFailures: 3, resources: {cpus: 1}, command: work}, runsFor: 10m}
  - {at: 2h, apply: {kind: batch, job: a/dev/once, instances: 12, resources: {cpus: 1}, command: work}, runsFor: 20m}
# expect count a/dev/tries FINISHED = 12
# expect count a/dev/once FINISHED = 12
