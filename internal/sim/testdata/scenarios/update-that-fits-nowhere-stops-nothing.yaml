kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 64, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 4, resources: {cpus: 2}, command: work}}
  - {at: 100s, apply: {<<: *web, resources: {cpus: 200}}}
  - {at: 20m, apply: {<<: *web, instances: 2, resources: {cpus: 200}}}
  - {at: 40m, apply: {<<: *web, constraints: {attribute: rack, in: typo}}}
# expect always s/p/web RUNNING = 4
# expect count s/p/web ASSIGNED = 4
# expect update s/p/web ROLLED_BACK
# survives failovers
