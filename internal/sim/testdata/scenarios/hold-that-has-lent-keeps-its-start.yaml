# survives failovers
# The borrower would run for longer, but the hold still counts on the first job's end, so nothing slips in before it.
kind: scenario
until: 12h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: own, capacity: 100%}, {name: spare, capacity: 0%}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/first, queue: own, resources: {cpus: 4}, timeLimit: 1h, command: work}, runsFor: 1h}
  - {at: 2s, apply: {kind: batch, job: ann/dev/wide, queue: own, resources: {cpus: 8}, timeLimit: 1m, command: work}, runsFor: 1m}
  - {at: 3s, apply: {kind: batch, job: bob/dev/long, queue: spare, resources: {cpus: 2}, timeLimit: 10h, command: work}, runsFor: 10h}
  - {at: 4s, apply: {kind: batch, job: cy/dev/later, queue: own, resources: {cpus: 2}, timeLimit: 5h, command: work}, runsFor: 5h}
# expect first bob/dev/long RUNNING = 3s
# expect times ann/dev/wide RUNNING = 3601s
# expect times cy/dev/later RUNNING = 3661s
# expect times bob/dev/long PREEMPTING = 3601s
