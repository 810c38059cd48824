kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: quota, role: s, quota: {cpus: 2, mem: 1GiB}}}
  - {at: 0s, apply: &web {kind: service, job: s/p/web, tier: production, instances: 2, resources: {cpus: 1}, command: v1, availability: {maxDown: 0}}}
  - {at: 1m, apply: {<<: *web, command: v2}}
  - {at: 2m, apply: {<<: *web, annotations: {in: place}}}
  - {at: 3m, restart: s/p/web}
  - {at: 10m, apply: {kind: quota, role: s, quota: {cpus: 3, mem: 1GiB}}}
# expect refused 1m needs 1 more cpus
# expect first s/p/web PENDING from=1s = 10m
# expect count s/p/web RESTARTING = 2
# expect always s/p/web ACTIVE = 2..3
# survives failovers
