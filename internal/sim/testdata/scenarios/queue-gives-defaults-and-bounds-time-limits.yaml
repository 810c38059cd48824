kind: scenario
until: 5h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/older, command: work}}
  - {at: 1s, apply: {kind: queues, maxTimeLimit: 1h, defaultResources: {cpus: 2}, queues: [{name: default, defaultTimeLimit: 10m}, {name: long}]}}
  - {at: 2s, apply: {kind: batch, job: ml/dev/older, command: work}}
  - {at: 1m, apply: {kind: batch, job: ml/dev/a, instances: 2, command: work}}
  - {at: 2m, apply: {kind: batch, job: ml/dev/b, timeLimit: 2h, command: work}}
  # The same document stays the same job when the defaults change.
  - {at: 3m, apply: {kind: queues, maxTimeLimit: 1h, queues: [{name: default, defaultTimeLimit: 5m}, {name: long}]}}
  - {at: 4m, apply: {kind: batch, job: ml/dev/a, instances: 2, command: work}}
  - {at: 1h, apply: {kind: batch, job: ml/dev/c, queue: long, command: work}}
  - {at: 1h, apply: {kind: service, job: ml/dev/web, command: serve}}
# expect times ml/dev/a FAILED reason=time-limit = 11m 21m
# expect refused 2m above the maxTimeLimit
# expect times ml/dev/c FAILED reason=time-limit = 2h
# expect count ml/dev/older ENDED = 0
# expect count ml/dev/web ENDED = 0
