# Role a has cpus of its own only where its task does not fit, and its queue may not borrow others. Waiting cannot help.
kind: scenario
until: 10m
nodes:
  - {name: large, resources: {cpus: 8, mem: 64GiB}}
  - {name: small, resources: {cpus(a): 32, mem: 1GiB}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: safe, capacity: 25%, preemptible: false, ordering: fifo}, {name: rest, capacity: 75%}]}}
  - {at: 1s, apply: {kind: batch, job: a/dev/large, queue: safe, resources: {cpus: 7, mem: 2GiB}, command: work}}
  - {at: 2s, apply: {kind: batch, job: b/dev/small, queue: safe, resources: {cpus: 2, mem: 2GiB}, command: work}}
# expect count a/dev/large ASSIGNED = 0
# expect times b/dev/small RUNNING = 2s
