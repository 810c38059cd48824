# Nothing says how long the gang runs, so its queue must earn twelve hours.
kind: scenario
until: 16h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: b, capacity: 50%}, {name: a, capacity: 50%}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/small, queue: b, instances: 500, maxRunning: 3, resources: {cpus: 1}, command: work}, runsFor: [37m, 48m, 59m]}
  - {at: 10m, apply: {kind: batch, job: ann/dev/gang, queue: a, gang: true, instances: 2, resources: {cpus: 4}, command: work}, runsFor: 1h}
# expect first ann/dev/gang RUNNING = ..14h
# expect count ann/dev/gang FINISHED = 2
