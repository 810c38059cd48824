kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 10, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 60%}, {name: b, capacity: 40%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 10, resources: {cpus: 1}, command: work}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/y, queue: b, instances: 10, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: queues, queues: [{name: a, capacity: 70%}, {name: b, capacity: 40%}]}}
  - {at: 2m, apply: {kind: queues, queues: [{name: a, capacity: 100%}]}}
  - {at: 5m, apply: {kind: queues, queues: [{name: a, capacity: 20%}, {name: b, capacity: 80%, state: stopped}]}}
  - {at: 6m, apply: {kind: batch, job: bob/dev/z, queue: b, command: work}}
# expect refused 1m 110
# expect refused 2m root.b
# expect refused 6m stopped
# expect at 4m ann/dev/x RUNNING = 6
# expect at 6m bob/dev/y RUNNING = 8
# survives failovers
