# Queue b always has work inside its half. Half an hour of a's unused half pays for an hour
# of three quarters, and b cannot take that back. The second gang must be earned anew.
kind: scenario
until: 5h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/small, queue: b, instances: 1000, maxRunning: 12, resources: {gpus: 1}, timeLimit: 11m, command: work}, runsFor: [7m, 8m, 9m, 10m]}
  - {at: 10m, apply: {kind: batch, job: ann/dev/gang1, queue: a, gang: true, instances: 3, resources: {gpus: 8}, timeLimit: 1h, command: work}, runsFor: 1h}
  - {at: 11m, apply: {kind: batch, job: ann/dev/gang2, queue: a, gang: true, instances: 3, resources: {gpus: 8}, timeLimit: 1h, command: work}, runsFor: 1h}
# expect first ann/dev/gang1 RUNNING = 40m..51m
# expect count ann/dev/gang1 FINISHED = 3
# expect count ann/dev/gang1 PREEMPTING = 0
# expect first ann/dev/gang2 FINISHED = 190m..210m
