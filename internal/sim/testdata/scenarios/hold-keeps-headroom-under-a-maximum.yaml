# The nodes have room, but small tasks would keep the queue at its maximum for ever.
kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 25%, max: 25%}, {name: b, capacity: 75%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/small, queue: a, instances: 100, resources: {cpus: 1}, command: work}, runsFor: [10s, 25s, 35s, 45s]}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, queue: a, priority: 1, resources: {cpus: 4}, command: work}, runsFor: 1m}
# expect times bob/dev/wide RUNNING = 45s
# expect always ann/dev/small RUNNING = ..4
