# The job has one instance before and after, but the new one is larger than the quota.
kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: ops, quota: {cpus: 2, mem: 8GiB, disk: 100GiB}}}
  - {at: 0s, apply: {kind: service, job: ops/prod/log, tier: production, everyNode: true, constraints: [{attribute: node, in: [n1]}], resources: {cpus: 1}, command: ship}}
  - {at: 1m, apply: {kind: service, job: ops/prod/log, tier: production, everyNode: true, constraints: [{attribute: node, in: [n2]}], resources: {cpus: 3}, command: ship}}
# expect refused 1m quota
# expect always ops/prod/log RUNNING on=n1 = 1
