# The restart finds no room for a second task, and the first goes on serving.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 3, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/db, resources: {cpus: 2}, availability: {maxDown: 0}, command: serve}}
  - {at: 1m, restart: shop/prod/db}
  - {at: 2m, apply: {kind: batch, job: shop/prod/migrate, after: [shop/prod/db], resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect times shop/prod/migrate RUNNING = 2m
