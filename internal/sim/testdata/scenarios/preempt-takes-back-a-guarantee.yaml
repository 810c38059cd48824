kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 5, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 40%}, {name: b, capacity: 60%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 20, resources: {cpus: 1}, command: work}, stopsIn: 10s}
  - {at: 5m, apply: {kind: batch, job: bob/dev/y, queue: b, instances: 20, resources: {cpus: 1}, command: work}}
# expect at 1s ann/dev/x RUNNING = 10
# expect at 340s bob/dev/y RUNNING = 6
# expect count * PREEMPTING = 6
# expect always ann/dev/x RUNNING = 4..
# survives failovers
