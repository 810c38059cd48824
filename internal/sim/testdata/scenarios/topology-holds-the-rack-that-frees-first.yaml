kind: scenario
# Rack a is free at 20m and rack b at 30m, though each has a node free at 10m.
until: 2h
nodes:
  - {name: a, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: a}}
  - {name: b, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: b}}
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/a1, resources: {cpus: 4}, timeLimit: 10m, constraints: [{attribute: node, in: [a1]}], command: work}, runsFor: 10m}
  - {at: 0s, apply: {kind: batch, job: bob/dev/a2, resources: {cpus: 4}, timeLimit: 20m, constraints: [{attribute: node, in: [a2]}], command: work}, runsFor: 20m}
  - {at: 0s, apply: {kind: batch, job: bob/dev/b1, resources: {cpus: 4}, timeLimit: 10m, constraints: [{attribute: node, in: [b1]}], command: work}, runsFor: 10m}
  - {at: 0s, apply: {kind: batch, job: bob/dev/b2, resources: {cpus: 4}, timeLimit: 30m, constraints: [{attribute: node, in: [b2]}], command: work}, runsFor: 30m}
  - {at: 1s, apply: {kind: batch, job: ann/dev/gang, priority: 1, gang: true, instances: 2, resources: {cpus: 4}, topology: {require: rack}, command: work}}
  - {at: 2s, apply: {kind: batch, job: cat/dev/long, instances: 4, resources: {cpus: 4}, timeLimit: 1h, command: work}, runsFor: 1h}
# expect times ann/dev/gang ASSIGNED on=a* = 20m 20m
# expect first cat/dev/long ASSIGNED on=b1 = 10m
# survives failovers
