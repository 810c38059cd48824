kind: scenario
until: 3h
nodes: [{name: n, count: 4, resources: {cpus: 4, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 4, resources: {cpus: 1}, command: serve}, startsIn: 20s}
  - {at: 1s, apply: {kind: batch, job: bob/dev/pinned, resources: {cpus: 1}, constraints: [{attribute: node, in: [n1]}], command: work}}
  - {at: 1m, apply: {kind: reservation, name: firmware, nodes: [n1, n2], start: 2026-01-01T01:00:00Z, duration: 1h}}
# expect always shop/prod/web RUNNING from=20s = 3..4
# expect count shop/prod/web DRAINING = 2
# expect always * PLACED on=n[12] from=1h to=119m = 0
# expect times bob/dev/pinned ASSIGNED = 1s 2h
# survives failovers
