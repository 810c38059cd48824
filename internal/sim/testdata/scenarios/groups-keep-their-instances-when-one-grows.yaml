kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &j {kind: batch, job: r/d/j, command: work, groups: [{name: a, instances: 2}, {name: b, instances: 2}]}, runsFor: [1m, 10m, 1m, 10m]}
  - {at: 2m, apply: {<<: *j, groups: [{name: a, instances: 3}, {name: b, instances: 1}]}, runsFor: 10m}
  - {at: 3m, apply: {<<: *j, groups: [{name: a, instances: 3}, {name: b, instances: 1}]}, runsFor: 10m}
  - {at: 4m, scale: r/d/j, to: 9}
# expect times r/d/j/4 ASSIGNED = 2m
# expect count r/d/j ASSIGNED = 5
# expect times r/d/j KILLING = 2m
# expect count r/d/j/3 KILLING reason=scaled-down = 1
# expect refused 4m groups
# survives failovers
