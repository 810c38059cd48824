# The new version is smaller, and fails. The backlog must not have taken what the old one needs.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4, gpus: 2}, command: serve}}
  - {at: 10s, apply: {kind: batch, job: bob/dev/backlog, instances: 40, resources: {cpus: 1}, command: work}}
  - {at: 20s, apply: {kind: batch, job: bob/dev/train, priority: 1, resources: {cpus: 1, gpus: 1}, command: work}}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 1, gpus: 1}, command: broken}, runsFor: 5s, exits: 1}
# expect update shop/prod/web ROLLED_BACK
# expect at 3m shop/prod/web RUNNING = 1
# expect count bob/dev/* ASSIGNED = 4
# survives failovers
