kind: scenario
until: 240h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/bad, command: work}, runsFor: 1m, exits: 1}
  - {at: 0s, apply: {kind: batch, job: r/d/good, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: cron, job: r/d/after-bad, schedule: "0 2 * * *", after: r/d/bad, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: cron, job: r/d/after-good, schedule: "0 2 * * *", after: r/d/good, command: work}, runsFor: 1m}
# expect count r/d/after-bad ASSIGNED = 0
# expect count r/d/after-good FINISHED = 10
