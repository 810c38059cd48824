# Back-off, a time limit and an update's watch take as long as they do with a steady clock.
kind: scenario
until: 30m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/crash, maxFailures: 7, command: work}, exits: 1}
  - {at: 0s, apply: {kind: batch, job: ann/dev/long, timeLimit: 10m, command: work}}
  - {at: 0s, apply: {kind: service, job: ann/dev/web, instances: 2, command: v1}}
  - {at: 2s, clock: 30d}
  - {at: 10s, clock: -1d}
  - {at: 1m, apply: {kind: service, job: ann/dev/web, instances: 2, update: {watch: 2m}, command: v2}}
  - {at: 2m, failover: 0s}
  - {at: 2m, clock: 1d}
  - {at: 4m, clock: 0s}
# expect times ann/dev/crash FAILED = 0s 0s 1s 3s 7s 15s 31s
# expect times ann/dev/long ENDED = 10m
# expect times ann/dev/web RUNNING from=1m = 1m 3m
# expect update ann/dev/web ROLLED_FORWARD
