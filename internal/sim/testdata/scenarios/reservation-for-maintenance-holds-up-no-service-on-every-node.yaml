kind: scenario
until: 3h
nodes: [{name: n, count: 3, resources: {cpus: 4, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ops/prod/ship, everyNode: true, availability: {maxDown: 0}, command: v1}}
  - {at: 0s, apply: {kind: reservation, name: firmware, nodes: [n1], start: 1h, duration: 1h}}
  - {at: 70m, apply: {kind: service, job: ops/prod/ship, everyNode: true, availability: {maxDown: 0}, command: v2}}
# expect always * ACTIVE to=59m = 3
# expect always * PLACED on=n1 from=1h to=119m = 0
# expect update ops/prod/ship ROLLED_FORWARD
# expect at 2h * RUNNING = 3
# survives failovers
