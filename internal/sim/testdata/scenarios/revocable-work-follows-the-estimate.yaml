kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4}, command: serve}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/scavenger, tier: revocable, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/ordinary, resources: {cpus: 1}, command: work}}
  - {at: 5m, revocable: n, resources: {cpus: 3}}
  - {at: 10m, revocable: n, resources: {cpus: 1}}
# expect at 4m ann/dev/scavenger RUNNING = 0
# expect at 5m ann/dev/scavenger RUNNING = 3
# expect at 11m ann/dev/scavenger RUNNING = 1
# expect count bob/dev/ordinary ASSIGNED = 0
# expect count shop/prod/web PREEMPTING = 0
# survives failovers
