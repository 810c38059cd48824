# survives failovers
# The owner's wide job waits for its own first. A queue without a guarantee has the idle half meanwhile.
kind: scenario
until: 12h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: own, capacity: 100%}, {name: spare, capacity: 0%}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/first, queue: own, resources: {cpus: 4}, command: work}, runsFor: 10h}
  - {at: 2s, apply: {kind: batch, job: ann/dev/wide, queue: own, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 3s, apply: {kind: batch, job: bob/dev/short, queue: spare, resources: {cpus: 4}, timeLimit: 10m, command: work}, runsFor: 5m}
  - {at: 1h, apply: {kind: batch, job: bob/dev/long, queue: spare, resources: {cpus: 4}, command: work}, runsFor: 20h}
# expect times bob/dev/short RUNNING = ..2m
# expect first bob/dev/long RUNNING = 60m..62m
# expect count bob/dev/long PREEMPTING = 1
# expect times ann/dev/wide RUNNING = 600m..603m
