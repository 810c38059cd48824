# A database that is still recovering can start on no other node, so to stop it would only keep it down.
kind: scenario
until: 10m
nodes: [{name: a, resources: {cpus: 8, mem: 16GiB, disk: 100GiB}}]
events:
  - {at: 0s, startsIn: 1m, apply: {kind: service, job: shop/prod/db, volumes: [{name: data, size: 1GiB}], command: serve}}
  - {at: 0s, startsIn: 1m, apply: {kind: service, job: shop/prod/cache, volumes: [{name: data, size: 1GiB}], availability: {maxDown: 1}, command: serve}}
  - {at: 0s, startsIn: 1m, apply: {kind: service, job: shop/prod/web, command: serve}}
  - {at: 10s, drain: a}
# expect times shop/prod/db RUNNING = 1m
# expect count shop/prod/db DRAINING = 0
# expect times shop/prod/cache DRAINING = 10s
# expect times shop/prod/web DRAINING = 10s
