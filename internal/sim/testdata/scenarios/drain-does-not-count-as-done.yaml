# Instance 0 has succeeded, and instance 1 exits 0 when it is drained. History is pruned in between.
kind: scenario
until: 30d
nodes: [{name: old, resources: {cpus: 4, mem: 64GiB}}, {name: new, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, drain: new}
  - {at: 1s, apply: {kind: batch, job: ann/dev/x, instances: 2, command: work}, runsFor: [1m, 12d], exits: 0}
  - {at: 5m, drain: old, timeout: 1s}
  - {at: 10d, snapshot: true}
  - {at: 10d, failover: 30s}
  - {at: 11d, return: new}
# expect count ann/dev/x/0 ASSIGNED = 1
# expect times ann/dev/x/1 RUNNING = 1s 11d
# expect times ann/dev/x/1 FINISHED = 23d
# survives failovers
