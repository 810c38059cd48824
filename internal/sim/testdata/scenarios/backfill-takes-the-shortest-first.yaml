kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/long, resources: {cpus: 3}, timeLimit: 1h, command: work}, runsFor: 1h}
  - {at: 0s, apply: {kind: batch, job: ann/dev/brief, resources: {cpus: 1}, timeLimit: 1m, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, priority: 1, resources: {cpus: 4}, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 2s, apply: {kind: batch, job: cy/dev/older, resources: {cpus: 1}, timeLimit: 20m, command: work}, runsFor: 20m}
  - {at: 3s, apply: {kind: batch, job: cy/dev/shorter, resources: {cpus: 1}, timeLimit: 10m, command: work}, runsFor: 10m}
# expect times cy/dev/shorter RUNNING = 1m
# expect times cy/dev/older RUNNING = 11m
# expect times bob/dev/wide RUNNING = 1h
