# Queue b's tasks end together every hour, a minute before its next ones come. Each time the
# gang starts in the gap and is evicted. It keeps its credit through that, and so ends at last.
kind: scenario
until: 8h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 0s, apply: {kind: cron, job: bob/dev/hourly, schedule: "0 * * * *", queue: b, instances: 2, resources: {gpus: 8}, command: work}, runsFor: 59m}
  - {at: 61m, apply: {kind: batch, job: ann/dev/gang, queue: a, gang: true, instances: 3, resources: {gpus: 8}, timeLimit: 4h, command: work}, runsFor: 3h, stopsIn: 10s}
# expect instants ann/dev/gang PREEMPTING = 1..2
# expect count ann/dev/gang FINISHED = 3
