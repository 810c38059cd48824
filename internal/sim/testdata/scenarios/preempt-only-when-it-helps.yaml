# Evicting all that may be evicted would leave too little for the task, or for the gang.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/low, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/other-role, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/wide, priority: 1, resources: {cpus: 3}, command: work}}
  - {at: 2m, apply: {kind: batch, job: ann/dev/gang, priority: 2, gang: true, instances: 3, resources: {cpus: 1}, command: work}}
# expect count * PREEMPTING = 0
# expect at 1h * RUNNING = 4
