# The four small tasks are the gentlest way to free one node. But the second node
# costs the gang, which then leaves room for both members.
kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 8, mem: 64GiB, gpus: 4}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/gang, queue: a, gang: true, instances: 3, resources: {gpus: 4}, command: work}, stopsIn: 10s}
  - {at: 1s, apply: {kind: batch, job: ann/dev/small, queue: a, instances: 4, resources: {gpus: 1}, command: work}}
  - {at: 5m, apply: {kind: batch, job: bob/dev/gang, queue: b, gang: true, instances: 2, resources: {gpus: 4}, command: work}}
# expect count ann/dev/gang PREEMPTING = 3
# expect count ann/dev/small PREEMPTING = 0
# expect at 6m bob/dev/gang RUNNING = 2
# survives failovers
