# From 00:30 to 01:10 the clock is a day fast, so tomorrow's 00:00 and 01:00 fire then.
# All other due times fire on time, and those two not again.
kind: scenario
until: 1570m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/hourly, schedule: "0 * * * *", command: work}, runsFor: 1m}
  - {at: 30m, clock: 24h}
  - {at: 40m, apply: {kind: cron, job: ann/dev/new, schedule: "0 3 * * *", command: work}, runsFor: 1m}
  - {at: 70m, failover: 5s}
  - {at: 70m, clock: 0s}
# expect times ann/dev/hourly RUNNING to=3h = 30m 1h 2h 3h
# expect count ann/dev/hourly RUNNING from=2h to=23h = 22
# expect times ann/dev/hourly RUNNING from=23h = 23h 26h
# expect times ann/dev/new RUNNING = 3h
