kind: scenario
# Room that is booked is of no use to work that may not be evicted, so it evicts nothing there.
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: x, capacity: 50%}, {name: y, capacity: 50%}]}}
  - {at: 0s, apply: {kind: reservation, name: demo, role: ann, resources: {cpus: 6}, start: 1h, duration: 1h}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/long, queue: y, instances: 8, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: cat/dev/once, queue: x, rerun: false, resources: {cpus: 4}, command: work}}
# expect count * PREEMPTING to=59m = 0
# expect times cat/dev/once ASSIGNED = 2h
