kind: scenario
until: 1h
nodes:
  - {name: x, resources: {cpus: 8, mem: 64GiB}, attributes: {rack: r1}}
  - {name: y, resources: {cpus: 8, mem: 64GiB}, attributes: {rack: r2}}
events:
  - {at: 0s, apply: [{kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}, {kind: quota, role: s, quota: {cpus: 4, mem: 1GiB}}]}
  - {at: 0s, apply: &web {kind: service, job: s/p/web, queue: a, instances: 4, command: v1, constraints: {attribute: rack, in: r1}}}
  - {at: 1s, apply: {<<: *web, annotations: {owner: ann}}}
  - {at: 2s, apply: {<<: *web, priority: 5}}
  - {at: 3s, apply: {<<: *web, constraints: {attribute: rack, in: [r1, r2]}}}
  - {at: 4s, apply: {<<: *web, queue: b, tier: production}}
  - {at: 5s, apply: {<<: *web, constraints: {attribute: rack, limit: 4}, availability: {maxDown: 0}}}
# expect count s/p/web ASSIGNED = 4
# expect always s/p/web RUNNING = 4
# expect update s/p/web ROLLED_FORWARD
# survives failovers
