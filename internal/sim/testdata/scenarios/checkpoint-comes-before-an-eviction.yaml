# The drain's warning comes so early that its timeout still holds.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, maxPriority: 9, queues: [{name: default}]}}
  - {at: 0s, apply: {kind: batch, job: ml/dev/low, checkpoint: {signal: USR1, before: 2m}, resources: {cpus: 4}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ml/dev/high, priority: 5, resources: {cpus: 4}, command: work}, runsFor: 1m}
  - {at: 10m, drain: n, timeout: 10m}
# expect times ml/dev/low PREEMPTING|DRAINING = 1m 18m
# expect times ml/dev/low KILLED = 3m 20m
# expect times ml/dev/high RUNNING = 3m
