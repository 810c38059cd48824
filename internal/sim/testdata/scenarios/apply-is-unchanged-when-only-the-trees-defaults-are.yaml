kind: scenario
until: 1h
nodes:
  - {name: n, resources: {cpus: 8, mem: 64GiB}}
  - {name: m, pool: other, resources: {cpus: 8, mem: 64GiB}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: default, capacity: 100%}]}}
  - {at: 0s, apply: &web {kind: service, job: r/p/web, command: work}}
  - {at: 0s, apply: &bad {kind: batch, job: r/d/bad, command: work}, exits: 1}
  - {at: 1m, apply: {kind: queues, queues: [{name: default, capacity: 100%, defaultPriority: 7, maxPriority: 9, defaultPool: other}]}}
  - {at: 2m, apply: [*web, *bad]}
  - {at: 3m, apply: {<<: *web, instances: 2}}
# expect times * ASSIGNED = 0s 0s 3m
# expect count * ASSIGNED on=m = 0
