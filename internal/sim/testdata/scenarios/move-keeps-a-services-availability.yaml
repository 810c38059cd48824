# Clearing a node would take two instances down at once.
kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/web, instances: 4, tier: preemptible, resources: {cpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/whole, resources: {cpus: 8}, command: work}, runsFor: 1h}
# expect count * PREEMPTING = 0
