kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 64, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/j, instances: 10, command: work}, runsFor: 1m, exits: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
  - {at: 0s, apply: {kind: batch, job: r/d/fine, instances: 2, command: work}, runsFor: 1m}
  - {at: 10m, restart: r/d/j}
  - {at: 10m, restart: r/d/fine}
  - {at: 20m, restart: r/d/j, all: true}
# expect count r/d/j ASSIGNED from=10m to=19m = 1
# expect count r/d/j/0 ASSIGNED = 3
# expect count r/d/j ASSIGNED from=20m = 10
# expect refused 10m --all
# expect count r/d/fine ASSIGNED = 2
# survives failovers
