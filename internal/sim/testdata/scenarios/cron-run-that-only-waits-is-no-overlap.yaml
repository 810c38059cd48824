kind: scenario
until: 5h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: r/d/busy, resources: {cpus: 8}, command: work}, runsFor: 150m}
  - {at: 1s, apply: {kind: cron, job: r/d/c, schedule: "0 * * * *", onOverlap: kill, resources: {cpus: 8}, command: work}, runsFor: 1m}
  - {at: 90m, apply: {kind: batch, job: r/d/later, resources: {cpus: 8}, command: work}, runsFor: 1m}
# expect times r/d/c ASSIGNED to=170m = 150m
# expect count r/d/c KILLED = 0
# survives failovers
