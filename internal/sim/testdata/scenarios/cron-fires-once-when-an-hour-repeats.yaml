kind: scenario
start: 2023-10-28T12:00:00Z
until: 20h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: cron, job: ann/dev/nightly, schedule: "0 2 * * *", timeZone: Europe/Berlin, command: work}, runsFor: 1m}
  - {at: 750m, failover: 1m}
# expect times * RUNNING = 12h
