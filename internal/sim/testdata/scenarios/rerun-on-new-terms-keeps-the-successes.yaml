kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &j {kind: batch, job: r/d/j, instances: 8, resources: {cpus: 1, mem: 32}, command: work}, runsFor: 1m, exits: [0, 0, 0, 137]}
  - {at: 5m, apply: {<<: *j, annotations: {only: a note}}, runsFor: 1m}
  - {at: 10m, apply: {<<: *j, instances: 10, resources: {cpus: 1, mem: 64}}, runsFor: 1m}
  - {at: 20m, apply: {<<: *j, instances: 10, resources: {cpus: 2, mem: 64}}, runsFor: 1m}
  - {at: 30m, apply: &active {kind: batch, job: r/d/active, instances: 3, command: work}, runsFor: [1m, 1m, 20m], exits: [0, 137, 0]}
  - {at: 35m, apply: {<<: *active, resources: {mem: 1GiB}}, runsFor: 1m}
# expect times r/d/j ASSIGNED from=1m = 10m 10m 10m 10m
# expect count r/d/j/[3789] FINISHED = 4
# expect times r/d/active ASSIGNED = 30m 30m 30m 35m
# expect count r/d/active FINISHED = 3
# survives failovers
