# The outage covers the firings at 30m and 40m, of which only the latest is made up.
kind: scenario
start: 2026-01-01T00:00:00Z
until: 55m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/tick, schedule: "*/10 * * * *", command: work}, runsFor: 1m}
  - {at: 10m, failover: 0s}
  - {at: 1201s, failover: 5s}
  - {at: 29m, failover: 15m}
# expect times * RUNNING = 10m 20m 44m 50m
# expect count * PENDING = 4
# survives failovers
