# The volume on n2 still takes its disk once the service has left that node, so the others cannot grow into its quota.
kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 8GiB, disk: 100GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: ops, quota: {cpus: 8, mem: 8GiB, disk: 10GiB}}}
  - {at: 0s, apply: &log {kind: service, job: ops/prod/log, tier: production, everyNode: true, resources: {cpus: 1}, volumes: [{name: data, size: 4GiB}], command: ship}}
  - {at: 1m, drain: n2}
  - {at: 2m, apply: {<<: *log, volumes: [{name: data, size: 7GiB}]}}
  - {at: 3m, apply: {<<: *log, volumes: [{name: data, size: 6GiB}]}}
# expect refused 2m quota
# expect update ops/prod/log ROLLED_FORWARD
