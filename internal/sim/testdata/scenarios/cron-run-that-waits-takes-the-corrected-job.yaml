kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: r/d/c, schedule: "0 * * * *", constraints: {attribute: rack, in: typo}, command: work}, runsFor: 1m}
  - {at: 70m, apply: {kind: cron, job: r/d/c, schedule: "0 * * * *", instances: 2, command: work}, runsFor: 1m}
# expect times r/d/c FINISHED to=130m = 71m 71m 121m 121m
# survives failovers
