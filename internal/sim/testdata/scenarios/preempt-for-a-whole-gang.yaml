kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 20, resources: {cpus: 1}, command: work}, stopsIn: [5s, 20s]}
  - {at: 5m, apply: {kind: batch, job: bob/dev/gang, queue: b, gang: true, instances: 2, resources: {cpus: 2}, command: work}}
# expect count * PREEMPTING = 4
# expect instants bob/dev/gang ASSIGNED = 1
# expect at 6m bob/dev/gang RUNNING = 2
# survives failovers
