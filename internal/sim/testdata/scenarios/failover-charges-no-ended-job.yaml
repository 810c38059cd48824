kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 25%, max: {cpus: 2}}, {name: b, capacity: 75%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/good, queue: a, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: ann/dev/bad, queue: a, resources: {cpus: 1}, command: work}, runsFor: 1m, exits: 1}
  - {at: 5m, failover: 10s}
  - {at: 6m, apply: {kind: batch, job: ann/dev/after-log, queue: a, resources: {cpus: 2}, command: work}, runsFor: 1m}
  - {at: 10m, snapshot: true}
  - {at: 10m, failover: 10s}
  - {at: 11m, apply: {kind: batch, job: ann/dev/after-snapshot, queue: a, resources: {cpus: 2}, command: work}}
# expect times * RUNNING = 0s 0s 6m 11m
