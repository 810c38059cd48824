# Evicted three times with one failure allowed, the old task still goes before newer work and finishes.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 1, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/old, maxFailures: 1, resources: {cpus: 1}, command: work}, runsFor: 20m}
  - {at: 10s, apply: {kind: batch, job: ann/dev/newer, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 5m, apply: {kind: batch, job: ann/dev/urgent1, priority: 1, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 10m, apply: {kind: batch, job: ann/dev/urgent2, priority: 1, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 15m, apply: {kind: batch, job: ann/dev/urgent3, priority: 1, resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect count ann/dev/old PREEMPTING reason=preempted message=urgent = 3
# expect count ann/dev/old THROTTLED = 0
# expect count ann/dev/old FINISHED = 1
# expect first ann/dev/newer RUNNING = 36m..37m
# survives failovers
