kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/huge, resources: {cpus: 5}, command: work}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/nowhere, constraints: [{attribute: rack, in: [z]}], command: work}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/crowd, gang: true, instances: 9, resources: {cpus: 1}, command: work}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/small, instances: 9, resources: {cpus: 1}, command: work}}
# expect at 1s bob/dev/small RUNNING = 8
# expect impossible ann/dev/crowd ann/dev/huge ann/dev/nowhere
