kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/good, instances: 2, command: work}, runsFor: [1m, 2m]}
  - {at: 0s, apply: {kind: batch, job: ann/dev/bad, command: work}, runsFor: 5m, exits: 1}
  - {at: 1s, apply: {kind: batch, job: ann/dev/next, after: [ann/dev/good], command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: ann/dev/doomed, after: [ann/dev/good, ann/dev/bad], command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/doomed-too, after: [ann/dev/doomed], command: work}}
  - {at: 10m, apply: {kind: batch, job: ann/dev/late, after: [ann/dev/good], command: work}}
# expect times ann/dev/next RUNNING = 2m
# expect count ann/dev/doomed* ASSIGNED = 0
# expect times ann/dev/doomed* KILLED = 5m 5m
# expect times ann/dev/late RUNNING = 10m
# survives failovers
