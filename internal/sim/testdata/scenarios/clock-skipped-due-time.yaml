# Today's 02:00 passes while the clock is wrong, and is made up. Tomorrow's has had its run.
kind: scenario
until: 51h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: ann/dev/nightly, schedule: "0 2 * * *", command: work}, runsFor: 1m}
  - {at: 110m, clock: 36h}
  - {at: 130m, clock: 0s}
# expect times * RUNNING = 110m 130m 50h
