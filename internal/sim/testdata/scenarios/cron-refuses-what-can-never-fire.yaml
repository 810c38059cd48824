kind: scenario
until: 1m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/never, schedule: "0 0 30 2 *", command: work}}
  - {at: 2s, apply: {kind: cron, job: ann/dev/nowhere, schedule: "@daily", timeZone: Mars/Olympus, command: work}}
  - {at: 3s, apply: {kind: batch, job: ann/dev/fine, command: work}}
# expect refused 1s 30
# expect refused 2s Mars/Olympus
# expect times * RUNNING = 3s
