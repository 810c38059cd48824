# The held job needs 6 of 8 cpus, so 2 may go to work that outlasts its start, and no more.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/running, resources: {cpus: 4}, timeLimit: 10m, command: work}, runsFor: 10m}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, resources: {cpus: 6}, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 2s, apply: {kind: batch, job: cy/dev/long, instances: 4, resources: {cpus: 1}, command: work}}
# expect times cy/dev/long RUNNING = 2s 2s 15m 15m
# expect times bob/dev/wide RUNNING = 10m
# survives failovers
