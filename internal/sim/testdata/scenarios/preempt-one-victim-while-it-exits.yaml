kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 11, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/low, instances: 11, resources: {cpus: 1}, command: work}, stopsIn: 25s}
  - {at: 1m, apply: {kind: batch, job: ann/dev/high, priority: 1, resources: {cpus: 1}, command: work}}
  - {at: 70s, apply: {kind: batch, job: bob/dev/other, resources: {cpus: 1}, command: work}}
# expect count * PREEMPTING = 1
# expect first ann/dev/low PREEMPTING = 60s..90s
# expect first ann/dev/high RUNNING = 85s..115s
# expect count bob/dev/other ASSIGNED = 0
# survives failovers
