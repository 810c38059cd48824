# The replacement could evict once the batch task's minimum run time is over, but is not wanted by then.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, minRunTime: 10m}]}}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, priority: 1, resources: {cpus: 4}, command: serve}}
  - {at: 2s, apply: {kind: batch, job: shop/dev/long, resources: {cpus: 4}, command: work}}
  - {at: 5m, drain: n1}
  - {at: 6m, cordon: n1}
# expect count * PREEMPTING = 0
# expect count shop/prod/web ASSIGNED = 1
