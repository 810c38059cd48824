kind: scenario
# Its tasks are no borrowers, and the queues share what is left. When it ends they go on, as borrowers.
until: 2h
nodes: [{name: n, count: 4, resources: {cpus: 4, mem: 16GiB}}]
events:
  - at: 0s
    apply: {kind: queues, queues: [{name: x, capacity: 50%}, {name: y, capacity: 50%}]}
  - {at: 0s, apply: {kind: reservation, name: run, role: ann, instances: 3, resources: {cpus: 4}, start: now, duration: 1h}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/booked, queue: x, reservation: run, instances: 14, resources: {cpus: 1}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/other, queue: x, instances: 4, resources: {cpus: 1}, command: work}, runsFor: 30m}
  - {at: 3s, apply: {kind: batch, job: bob/dev/y, queue: y, instances: 16, resources: {cpus: 1}, command: work}}
# expect always ann/dev/booked RUNNING from=1s to=59m = 12
# expect at 4s bob/dev/y RUNNING = 2
# expect at 61m bob/dev/y RUNNING = 8
# expect at 61m ann/* RUNNING = 8
# survives failovers
