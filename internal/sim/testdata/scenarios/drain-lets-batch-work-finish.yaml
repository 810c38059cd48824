kind: scenario
until: 24h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/long, command: work}, runsFor: 10h}
  - {at: 0s, apply: {kind: batch, job: r/d/gang, instances: 2, gang: true, command: work}, runsFor: 5h}
  - {at: 0s, apply: {kind: batch, job: r/d/movable, availability: {maxDown: 1}, command: work}, runsFor: 1h}
  - {at: 10m, drain: n1}
# expect times r/d/long FINISHED on=n1 = 10h
# expect times r/d/gang FINISHED on=n1 = 5h 5h
# expect times * DRAINING = 10m
# expect count r/d/movable FINISHED on=n2 = 1
# survives failovers
