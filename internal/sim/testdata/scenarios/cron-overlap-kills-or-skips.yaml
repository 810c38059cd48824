kind: scenario
until: 35m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - at: 1s
    apply:
      - {kind: cron, job: ann/dev/kills, schedule: "*/10 * * * *", onOverlap: kill, command: work}
      - {kind: cron, job: ann/dev/skips, schedule: "*/10 * * * *", command: work}
    runsFor: 15m
    stopsIn: 20s
# expect times ann/dev/kills RUNNING = 10m 1220s 1820s
# expect always ann/dev/kills PLACED = ..1
# expect times ann/dev/skips RUNNING = 10m 30m
# survives failovers
