# The first job may not start on booked room. The second, which is like it in all but rerun, may.
kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 4, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: a, role: ann, resources: {cpus: 4}, start: 1h, duration: 1h}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/x1, resources: {cpus: 1}, rerun: false, command: work}, runsFor: 1m}
  - {at: 2m, apply: {kind: batch, job: bob/dev/x2, resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect times bob/dev/x1 RUNNING = 2h
# expect times bob/dev/x2 RUNNING = 2m
