kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: &db {kind: service, job: s/p/db, atMostOnce: true, command: work}, stopsIn: 10m}
  - {at: 1m, kill: s/p/db}
  - {at: 8m, apply: *db}
# expect times s/p/db RUNNING = 0s 11m
