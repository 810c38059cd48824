kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%, preemptible: false}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: a, instances: 4, resources: {cpus: 1}, command: work}}
# expect count ann/dev/x RUNNING = 2
