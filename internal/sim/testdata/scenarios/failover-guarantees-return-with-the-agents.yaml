kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 8, resources: {cpus: 1}, command: work}}
  - {at: 5m, failover: 10s, reconnectAfter: 30s}
  - {at: 305s, apply: {kind: batch, job: bob/dev/during-the-gap, queue: b, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 320s, apply: {kind: batch, job: bob/dev/before-the-agents, queue: b, instances: 2, resources: {cpus: 1}, command: work}}
# expect times bob/dev/during-the-gap PENDING = 310s 310s
# expect at 370s bob/* RUNNING = 4
# expect count * PREEMPTING = 4
# expect count * LOST = 0
