# After Kubernetes 42649 and 83642. The nodes are off for ten hours, and a job misses 120 times.
# It runs once when they are back, and then keeps its schedule.
kind: scenario
until: 634m
nodes: [{name: n1, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: cron, job: a/d/sync, schedule: "*/5 * * * *", command: sync}, runsFor: 1m}
  - {at: 7m, nodeCrash: n1}
  - {at: 622m, nodeUp: n1}
# expect times a/d/sync RUNNING = 5m 622m 625m 630m
