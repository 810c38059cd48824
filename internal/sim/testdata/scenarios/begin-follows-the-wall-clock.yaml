kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/a, begin: "2026-01-01T01:10:00+01:00", command: work}, runsFor: 10s}
  - {at: 0s, apply: {kind: batch, job: ml/dev/b, begin: "2026-01-01T02:00:00Z", command: work}, runsFor: 10s}
  - {at: 0s, apply: {kind: batch, job: ml/dev/past, begin: "2020-01-01T00:00:00Z", command: work}, runsFor: 10s}
  - {at: 5m, failover: 1s}
  - {at: 20m, clock: 1h}
# expect times ml/dev/a RUNNING = 10m
# expect times ml/dev/b RUNNING = 1h
# expect times ml/dev/past RUNNING = 0s
