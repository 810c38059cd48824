kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &longer {kind: batch, job: r/d/longer, timeLimit: 10m, command: work}, runsFor: 30m}
  - {at: 0s, apply: &shorter {kind: batch, job: r/d/shorter, timeLimit: 1h, command: work}, runsFor: 30m}
  - {at: 0s, apply: &gang {kind: batch, job: r/d/gang, instances: 2, gang: true, timeLimit: 10m, command: work}, runsFor: 30m}
  - {at: 0s, apply: &cron {kind: cron, job: r/d/cron, schedule: "1 0 * * *", timeLimit: 10m, command: work}, runsFor: 30m}
  - {at: 5m, apply: {<<: *longer, timeLimit: 1h}}
  - {at: 5m, apply: {<<: *shorter, timeLimit: 20m}}
  - {at: 5m, apply: {<<: *gang, timeLimit: 1h}}
  - {at: 5m, apply: {<<: *cron, timeLimit: 1h, command: other}}
# expect count * ASSIGNED = 5
# expect times r/d/longer FINISHED = 30m
# expect times r/d/shorter FAILED reason=time-limit = 20m
# expect times r/d/gang FINISHED = 30m 30m
# expect times r/d/cron FINISHED = 31m
# survives failovers
