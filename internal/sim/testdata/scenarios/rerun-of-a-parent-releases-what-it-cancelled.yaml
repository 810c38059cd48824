kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &one {kind: batch, job: r/d/one, command: work}, runsFor: 1m, exits: 1}
  - {at: 0s, apply: {kind: batch, job: r/d/two, command: work, after: r/d/one}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: other/d/three, command: work, after: r/d/two}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: r/d/unwanted, command: work, after: r/d/one}, runsFor: 1m}
  - {at: 1s, kill: r/d/unwanted}
  - {at: 5m, restart: r/d/one}
  - {at: 10m, apply: {<<: *one, resources: {mem: 1GiB}}, runsFor: 1m}
# expect times r/d/two KILLED reason=dependency = 1m 6m
# expect times r/d/two ASSIGNED = 11m
# expect times other/d/three ASSIGNED = 12m
# expect count r/d/unwanted ASSIGNED = 0
# survives failovers
