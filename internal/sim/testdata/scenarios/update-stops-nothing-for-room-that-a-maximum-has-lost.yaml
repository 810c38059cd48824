# The larger task has evicted for its room. By the time that is free, a node has gone and the queue's maximum is too small.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: web, max: 50%}, {name: etl, capacity: 0w}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/work, queue: etl, resources: {cpus: 2}, constraints: [{attribute: node, in: [n1]}], killGrace: 4m, command: work}, stopsIn: 3m}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, queue: web, constraints: [{attribute: node, in: [n1]}], resources: {cpus: 1}, command: old}}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, queue: web, constraints: [{attribute: node, in: [n1]}], resources: {cpus: 3}, command: new}}
  - {at: 2m, drain: n2}
# expect times bob/dev/work PREEMPTING = 1m
# expect always shop/prod/web RUNNING from=1s = 1
# expect update shop/prod/web ROLLED_BACK
