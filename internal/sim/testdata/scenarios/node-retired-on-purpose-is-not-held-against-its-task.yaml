# After HyperQueue PR 760. An operator retires six nodes in turn under one long task, as when
# machines are rented by the hour. The task broke none of them, so it is not given up.
kind: scenario
until: 4h
nodes: [{name: n, count: 7, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/d/long, resources: {cpus: 1}, command: work}, runsFor: 2h}
  - {at: 10m, drain: n1, timeout: 1m}
  - {at: 20m, drain: n2, timeout: 1m}
  - {at: 30m, drain: n3, timeout: 1m}
  - {at: 40m, drain: n4, timeout: 1m}
  - {at: 50m, drain: n5, timeout: 1m}
  - {at: 60m, drain: n6, timeout: 1m}
# expect count a/d/long DRAINING = 6
# expect times a/d/long FINISHED on=n7 = 181m
# survives failovers
