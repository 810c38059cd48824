kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 0.3, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}, {name: e, capacity: 0%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/large, queue: a, resources: {cpus: 0.25}, command: work}}
  - {at: 0s, apply: {kind: service, job: eve/dev/small, queue: e, resources: {cpus: 0.05}, command: serve}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/more, queue: a, resources: {cpus: 0.05}, command: work}}
# expect at 1s * RUNNING = 2
# expect count * PREEMPTING = ..1
# survives failovers
