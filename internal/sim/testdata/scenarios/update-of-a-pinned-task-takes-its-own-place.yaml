# After Marathon 2124. The only place for the new task, by room and by its limit, is the old one's.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 2, mem: 4GiB}}]
events:
  - at: 0s
    apply: {kind: service, job: s/p/db, command: v1, resources: {cpus: 2}, constraints: [{attribute: node, in: [n1]}, {attribute: host, limit: 1}]}
    stopsIn: 10s
  - at: 10m
    apply: {kind: service, job: s/p/db, command: v2, resources: {cpus: 2}, constraints: [{attribute: node, in: [n1]}, {attribute: host, limit: 1}]}
  - {at: 20m, restart: s/p/db}
# expect update s/p/db ROLLED_FORWARD
# expect times s/p/db RUNNING on=n1 = 0s 610s 20m
# survives failovers
