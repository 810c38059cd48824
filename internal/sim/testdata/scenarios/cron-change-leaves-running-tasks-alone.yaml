kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/report, schedule: "@daily", command: work}, runsFor: 20m}
  - {at: 5m, cronRun: ann/dev/report}
  - {at: 10m, apply: {kind: cron, job: ann/dev/report, schedule: "0 1 * * *", command: work}, runsFor: 20m}
# expect times * RUNNING = 5m 1h
# expect times * FINISHED = 25m 80m
