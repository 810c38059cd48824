kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, command: v1, availability: {maxDown: 0}}}
  - {at: 5m, apply: {<<: *web, command: crashes}, runsFor: 20s, exits: 1}
  - {at: 10m, apply: {<<: *web, resources: {cpus: 200}}}
  - {at: 30m, apply: {<<: *web, command: hangs, update: {rollback: false, deadline: 2m}}, startsIn: never}
  - {at: 34m, apply: *web}
  - {at: 40m, kill: s/p/web}
# expect always s/p/web RUNNING to=39m = 1..2
# expect count s/p/web RUNNING = 2
# expect at 9m s/p/web ACTIVE = 1
# expect at 29m s/p/web ACTIVE = 1
# expect at 33m s/p/web ACTIVE = 2
# expect at 35m s/p/web ACTIVE = 1
# expect at 41m s/p/web ACTIVE = 0
# survives failovers
