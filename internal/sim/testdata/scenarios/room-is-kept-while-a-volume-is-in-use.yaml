# survives failovers
# The old task outlasts its kill, and has the volume. The next one's room is not the backlog's meanwhile.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 8GiB, disk: 10GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/db, resources: {cpus: 2}, volumes: [{name: data, size: 1GiB}], command: serve}, stopsIn: 9m}
  - {at: 1m, apply: {kind: batch, job: bob/dev/fill, priority: 1, resources: {cpus: 2}, command: work}}
  - {at: 2m, restart: shop/prod/db}
# expect times shop/prod/db RUNNING = 0s 11m
# expect count bob/dev/fill RUNNING = 0
