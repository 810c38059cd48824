kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ops/prod/ship, everyNode: true, resources: {cpus: 1}, ports: [{name: in, number: 514}], command: v1}}
  - {at: 5m, apply: {kind: service, job: ops/prod/ship, everyNode: true, resources: {cpus: 1}, ports: [{name: in, number: 514}], command: v2}, startsIn: 10s}
  - {at: 30m, apply: {kind: service, job: ops/prod/ship, everyNode: true, resources: {cpus: 1}, ports: [{name: in, number: 514}], command: v3}, runsFor: 5s, exits: 1}
# expect always * RUNNING from=1m = 3..
# expect at 1h * RUNNING = 4
# expect nodes * RUNNING from=5m to=29m = 4
# expect update ops/prod/ship ROLLED_BACK
# survives failovers
