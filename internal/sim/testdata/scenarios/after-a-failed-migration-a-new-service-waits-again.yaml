kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: shop/prod/migrate, command: wrong}, runsFor: 1m, exits: 1}
  - {at: 0s, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: serve}}
  - {at: 5m, apply: {kind: batch, job: shop/prod/migrate, command: right}, runsFor: 1m}
  # It is not run again for a later migration.
  - {at: 10m, apply: {kind: batch, job: shop/prod/migrate, command: next}, runsFor: 1m}
# expect times shop/prod/app KILLED reason=dependency = 1m
# expect times shop/prod/app RUNNING = 6m
# expect count shop/prod/app ENDED = 1
