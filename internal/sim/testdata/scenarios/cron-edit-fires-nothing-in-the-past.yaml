# After Kubernetes 63371 and 65457. At noon, a job's time moves from 02:00 to 09:00.
# It next runs tomorrow, and not at once for this morning.
kind: scenario
until: 36h
nodes: [{name: n, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: cron, job: a/d/mail, schedule: "0 2 * * *", command: send}, runsFor: 1m}
  - {at: 12h, apply: {kind: cron, job: a/d/mail, schedule: "0 9 * * *", command: send}, runsFor: 1m}
# expect times a/d/mail RUNNING = 2h 33h
# survives failovers
