# The service may have only one instance on a node, so there is nowhere for it to go.
kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/web, instances: 2, tier: preemptible, resources: {cpus: 1}, constraints: [{attribute: host, limit: 1}], command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/whole, resources: {cpus: 8}, command: work}, runsFor: 1h}
# expect count * PREEMPTING = 0
