# The new version must run on another node, and fails there.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4}, constraints: [{attribute: host, in: [n1]}], command: serve}}
  - {at: 10s, apply: {kind: batch, job: bob/dev/backlog, resources: {cpus: 4}, constraints: [{attribute: host, in: [n1]}], command: work}}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4}, constraints: [{attribute: host, in: [n2]}], command: broken}, runsFor: 5s, exits: 1}
# expect update shop/prod/web ROLLED_BACK
# expect at 3m shop/prod/web RUNNING on=n1 = 1
# expect count bob/dev/backlog ASSIGNED = 0
# survives failovers
