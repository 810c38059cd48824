# A gang above its guarantee needs 20 hours, and the other queue always has a backlog.
# Its first run is paid for twelve hours and lost. Its second is paid to the end.
kind: scenario
until: 80h
nodes: [{name: n, count: 4, resources: {cpus: 64, mem: 64GiB, gpus: 8}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/many, queue: b, instances: 200, resources: {gpus: 8}, command: work}, runsFor: [2h, 3h]}
  - {at: 1m, apply: {kind: batch, job: ann/dev/gang, queue: a, gang: true, instances: 3, resources: {gpus: 8}, command: work}, runsFor: 20h}
# expect instants ann/dev/gang PREEMPTING = 1
# expect count ann/dev/gang FINISHED = 3
