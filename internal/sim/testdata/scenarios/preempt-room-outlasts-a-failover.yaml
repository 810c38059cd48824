# The victims stop one after another, and the leader changes in between. The small job
# is first in line and would fit after the first, but the room is still the evictor's.
kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/quick, resources: {cpus: 2}, command: work}, stopsIn: 10s}
  - {at: 0s, apply: {kind: batch, job: ann/dev/slow, resources: {cpus: 2}, command: work}, stopsIn: 25s}
  - {at: 1m, apply: {kind: batch, job: ann/dev/large, priority: 1, resources: {cpus: 4}, command: work}}
  - {at: 61s, apply: {kind: batch, job: bob/dev/small, priority: 9, resources: {cpus: 1}, command: work}}
  - {at: 65s, failover: 0s}
# expect times ann/dev/large RUNNING = 85s
# expect count bob/dev/small ASSIGNED = 0
# expect count * PREEMPTING = 2
# survives failovers
