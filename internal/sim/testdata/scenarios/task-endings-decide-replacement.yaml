kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/service, command: serve}, runsFor: 25m}
  - {at: 0s, apply: {kind: batch, job: ann/dev/retried, maxFailures: 3, command: work}, runsFor: 10m, exits: 2}
  - {at: 0s, apply: {kind: batch, job: ann/dev/overrun, timeLimit: 5m, command: work}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/exact, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 0s, apply: {kind: service, job: ann/dev/killed, command: serve}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/slow, command: work}, startsIn: 30s, runsFor: 1m}
  - {at: 7m, kill: ann/dev/killed}
# expect times ann/dev/service RUNNING = 0s 25m 50m
# expect count ann/dev/retried FAILED = 3
# expect times ann/dev/overrun FAILED reason=time-limit = 5m
# expect times ann/dev/exact FINISHED = 5m
# expect times ann/dev/killed KILLED = 7m
# expect count ann/dev/killed RUNNING = 1
# expect times ann/dev/slow RUNNING|FINISHED = 30s 90s
# survives failovers
