# A gang of ten seconds costs next to nothing, but keeps b's work out for 50 minutes while
# the cluster empties. Queue a owes that, three times over, before it can do the same again.
kind: scenario
until: 6h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 25%}, {name: b, capacity: 75%}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/small, queue: b, instances: 1000, maxRunning: 12, resources: {gpus: 1}, timeLimit: 61m, command: work}, runsFor: [37m, 49m, 60m]}
  - {at: 10m, apply: {kind: batch, job: ann/dev/gang1, queue: a, gang: true, instances: 4, resources: {gpus: 8}, timeLimit: 10s, command: work}, runsFor: 5s}
  - {at: 70m, apply: {kind: batch, job: ann/dev/gang2, queue: a, gang: true, instances: 4, resources: {gpus: 8}, timeLimit: 10s, command: work}, runsFor: 5s}
# expect first ann/dev/gang1 RUNNING = 60m..61m
# expect at 115m bob/dev/small RUNNING = 12
# expect first ann/dev/gang2 RUNNING = 205m..275m
