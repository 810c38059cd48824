kind: scenario
until: 5m
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: open, capacity: 50}, {name: one, capacity: 50, maxRunningJobs: 1}]}}
  - {at: 1s, apply: [&x {kind: batch, job: a/dev/x, command: work, queue: open}, &y {kind: batch, job: a/dev/y, command: work, queue: open}]}
  - {at: 1m, apply: {<<: *x, queue: one}}
  - {at: 2m, apply: {<<: *y, queue: one}}
# expect refused 2m maxRunningJobs
# expect always a/dev/y RUNNING from=2s = 1
