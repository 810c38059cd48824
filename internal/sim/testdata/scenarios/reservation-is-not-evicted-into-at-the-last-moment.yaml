# The urgent task could still be evicted in time if it started now, but not once its victim has gone.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: a, role: ann, resources: {cpus: 4}, start: 10m, duration: 1h}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/low, priority: -1, resources: {cpus: 4}, killGrace: 2m, timeLimit: 9m, command: work}, runsFor: 8m30s, stopsIn: 100s}
  - {at: 7m, apply: {kind: batch, job: bob/dev/urgent, resources: {cpus: 4}, killGrace: 2m, command: work}, runsFor: 1m}
# expect count * PREEMPTING = 0
# expect times bob/dev/urgent RUNNING = 70m
