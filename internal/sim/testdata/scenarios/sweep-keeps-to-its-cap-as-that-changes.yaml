# The cap goes from 2 to 4 and, after a failover, to 1. Lowering it stops nothing.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/sweep, indices: "1-19:2", maxRunning: 2, command: work}, runsFor: 1m}
  - {at: 70s, apply: {kind: batch, job: ml/dev/sweep, indices: "1-19:2", maxRunning: 4, command: work}, runsFor: 1m}
  - {at: 80s, failover: 1s}
  - {at: 90s, apply: {kind: batch, job: ml/dev/sweep, indices: "1-19:2", maxRunning: 1, command: work}, runsFor: 1m}
  - {at: 100s, scale: ml/dev/sweep, to: 3}
# expect times ml/dev/sweep RUNNING = 0s 0s 60s 60s 70s 70s 130s 190s 250s 310s
# expect first ml/dev/sweep/1 RUNNING = 0s
# expect first ml/dev/sweep/19 RUNNING = 310s
# expect count ml/dev/sweep/0 ACTIVE = 0
# expect count ml/dev/sweep FINISHED = 10
# expect at 30s ml/dev/sweep THROTTLED reason=max-running = 8
# expect refused 100s has indices
