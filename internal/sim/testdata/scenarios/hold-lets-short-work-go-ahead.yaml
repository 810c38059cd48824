kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/running, resources: {cpus: 2}, timeLimit: 10m, command: work}, runsFor: 10m}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, resources: {cpus: 4}, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 2s, apply: {kind: batch, job: cy/dev/long, resources: {cpus: 1}, timeLimit: 20m, command: work}, runsFor: 1m}
  - {at: 3s, apply: {kind: batch, job: cy/dev/unbounded, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 4s, apply: {kind: batch, job: cy/dev/short, resources: {cpus: 2}, timeLimit: 9m, command: work}, runsFor: 9m}
# expect times cy/dev/short RUNNING = 4s
# expect times bob/dev/wide RUNNING = 10m
# expect times cy/dev/long RUNNING = 15m
# expect times cy/dev/unbounded RUNNING = 15m
# survives failovers
