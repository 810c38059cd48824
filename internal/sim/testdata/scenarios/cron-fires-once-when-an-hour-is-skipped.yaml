kind: scenario
start: 2019-03-10T00:00:00Z
until: 20h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: cron, job: ann/dev/nightly, schedule: "0 2 * * *", timeZone: America/New_York, command: work}, runsFor: 1m}
# expect times * RUNNING = 7h
