# survives failovers
# The tasks are gone long before the start, but their volumes are not, so only one is made.
kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB, disk: 100GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: a, role: ann, resources: {cpus: 2, disk: 60GiB}, start: 1h, duration: 1h}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/x1, instances: 2, resources: {cpus: 1}, volumes: [{name: data, size: 30GiB}], timeLimit: 5m, command: work}, runsFor: 1m}
  - {at: 5m, apply: {kind: batch, job: bob/dev/x2, resources: {cpus: 1, disk: 30GiB}, timeLimit: 5m, command: work}, runsFor: 1m}
  - {at: 10m, apply: {kind: batch, job: ann/dev/own, reservation: a, resources: {cpus: 1, disk: 60GiB}, command: work}, runsFor: 5m}
# expect times bob/dev/x1 RUNNING = 1m 2h
# expect times bob/dev/x2 RUNNING = 5m
# expect times ann/dev/own RUNNING = 1h
