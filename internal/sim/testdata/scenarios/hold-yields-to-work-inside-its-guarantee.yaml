# The wide job would borrow, so its hold cannot keep the other queue from its share.
kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/running, queue: a, resources: {cpus: 2}, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 1s, apply: {kind: batch, job: ann/dev/wide, queue: a, resources: {cpus: 8}, command: work}}
  - {at: 2s, apply: {kind: batch, job: bob/dev/owed, queue: b, instances: 4, resources: {cpus: 1}, command: work}}
# expect times bob/dev/owed RUNNING = 2s 2s 2s 2s
# expect count * PREEMPTING = 0
