kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &job {kind: batch, job: ann/dev/x, command: work}, runsFor: 1m}
  - {at: 30s, apply: *job, runsFor: 1m}
  - {at: 5m, apply: *job, runsFor: 1m}
  - {at: 10m, restart: ann/dev/x, all: true}
# expect times ann/dev/x RUNNING = 0s 10m
