kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 1, mem: 8GiB}}]
events:
  - {at: 0s, nodeDown: n2}
  - {at: 2m, apply: {kind: batch, job: ann/dev/x, resources: {cpus: 1}, command: work}}
  - {at: 3m, nodeUp: n2}
  - {at: 5m, nodeDown: n1}
  - {at: 15m, nodeUp: n1}
  - {at: 16m, apply: {kind: batch, job: ann/dev/y, resources: {cpus: 1}, command: work}}
# expect first ann/dev/x PARTITIONED = 5m..330s
# expect first ann/dev/x LOST = 6m..390s
# expect count ann/dev/x RUNNING on=n2 = 1
# expect times ann/dev/y RUNNING on=n1 = 16m
