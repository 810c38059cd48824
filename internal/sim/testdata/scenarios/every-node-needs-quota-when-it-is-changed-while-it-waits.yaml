# A service that waits for another job starts afresh when it is changed, here into a tier that needs quota.
kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: ops, quota: {cpus: 2, mem: 8GiB, disk: 100GiB}}}
  - {at: 0s, apply: {kind: batch, job: ops/prod/first, resources: {cpus: 1}, command: work}}
  - {at: 1s, apply: {kind: service, job: ops/prod/log, everyNode: true, after: [ops/prod/first], resources: {cpus: 2}, command: ship}}
  - {at: 1m, apply: {kind: service, job: ops/prod/log, tier: production, everyNode: true, after: [ops/prod/first], resources: {cpus: 2}, command: ship}}
# expect refused 1m quota
