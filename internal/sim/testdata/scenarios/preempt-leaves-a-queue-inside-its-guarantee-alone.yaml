kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 9, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 1w}, {name: b, capacity: 1w}, {name: c, capacity: 1w}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/borrower, queue: a, instances: 6, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/modest, queue: b, instances: 3, resources: {cpus: 1}, command: work}}
  - {at: 5m, apply: {kind: batch, job: cy/dev/owed, queue: c, instances: 9, resources: {cpus: 1}, command: work}}
# expect count bob/dev/modest PREEMPTING = 0
# expect count ann/dev/borrower PREEMPTING = 3
# expect at 330s cy/dev/owed RUNNING = 3
