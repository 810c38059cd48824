# The clock goes back by 25 minutes, and later by a day. Nothing fires twice.
kind: scenario
until: 95m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/tick, schedule: "*/10 * * * *", command: work}, runsFor: 1m}
  - {at: 36m, clock: -25m}
  - {at: 68m, clock: 0s}
  - {at: 72m, clock: -24h}
  - {at: 75m, clock: 0s}
# 00:40 fires by the slow clock at 65m, and that run stands for the times missed before it.
# expect times * RUNNING = 10m 20m 30m 65m 70m 80m 90m
# survives failovers
