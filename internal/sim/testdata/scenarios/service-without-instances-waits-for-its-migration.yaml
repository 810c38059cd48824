kind: scenario
# It has no task to update, and its new version must not meet the old data either.
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: shop/prod/migrate, command: to7}, runsFor: 1m}
  - {at: 0s, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: v7}}
  - {at: 5m, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], instances: 0, command: v7}}
  - {at: 10m, apply: {kind: batch, job: shop/prod/migrate, command: to8}, runsFor: 5m}
  - {at: 10m, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], instances: 2, command: v8}}
# expect times shop/prod/app ASSIGNED = 1m 15m 15m
# survives failovers
