kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, maxPriority: 9, queues: [{name: default}]}}
  - {at: 0s, apply: {kind: batch, job: ml/dev/low, resources: {cpus: 4}, command: work}, stopsIn: 20s}
  - {at: 1m, apply: {kind: batch, job: ml/dev/high, priority: 5, resources: {cpus: 4}, command: work}}
  - {at: 70s, hold: ml/dev/high}
# expect times ml/dev/low RUNNING = 0s 80s
# expect count ml/dev/high RUNNING = 0
