# The database is up 10s after it runs. The migration takes longer than the
# update's deadline, which counts only once the update may begin.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/db, command: db}, startsIn: 5s}
  - {at: 0s, apply: {kind: batch, job: shop/prod/migrate, after: [shop/prod/db], command: one}, runsFor: 1m}
  - {at: 0s, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: zero, update: {watch: 10s, deadline: 1m}}}
  - {at: 20s, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: one, update: {watch: 10s, deadline: 1m}}}
  - {at: 10m, apply: {kind: batch, job: shop/prod/migrate, after: [shop/prod/db], command: two}, runsFor: 5m}
  - {at: 10m, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: two, update: {watch: 10s, deadline: 1m}}}
  - {at: 12m, failover: 1s}
  # A migration that fails leaves the application as it is.
  - {at: 30m, apply: {kind: batch, job: shop/prod/migrate, after: [shop/prod/db], command: three}, runsFor: 1m, exits: 1}
  - {at: 30m, apply: {kind: service, job: shop/prod/app, after: [shop/prod/migrate], command: three, update: {watch: 10s, deadline: 1m}}}
  - {at: 40m, apply: {kind: batch, job: shop/prod/never, after: [{job: shop/prod/db, when: either}], command: work}}
# expect times shop/prod/migrate RUNNING = 15s 10m 30m
# expect times shop/prod/app RUNNING = 75s 15m
# expect times shop/prod/app RESTARTING = 15m
# expect update shop/prod/app ROLLED_BACK
# expect refused 40m does not end
