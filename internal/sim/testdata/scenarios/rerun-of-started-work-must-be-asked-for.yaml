kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: &j {kind: batch, job: r/d/j, instances: 5, resources: {cpus: 1}, command: v1}, runsFor: [1m, 10m, 10m, 10m, 10m]}
  - {at: 2m, apply: {<<: *j, command: v2}, runsFor: 1m}
  - {at: 3m, apply: {<<: *j, command: v2}, runsFor: 1m, keepStarted: true}
  - {at: 30m, apply: {<<: *j, command: v3}, runsFor: [1m, 10m, 10m, 10m, 10m]}
  - {at: 32m, apply: {<<: *j, command: v4}, runsFor: 1m, rerun: true}
# expect refused 2m --keep-started
# expect times r/d/j FINISHED to=29m = 1m 10m 11m 11m 12m
# expect count r/d/j RESTARTING = 2
# expect count r/d/j FINISHED from=32m = 5
# survives failovers
