# Small tasks end one by one and more are always waiting. The large one holds one node.
kind: scenario
until: 5m
nodes: [{name: n, count: 2, resources: {cpus: 64, mem: 256GiB, gpus: 8}}]
events:
  - at: 0s
    apply: {kind: batch, job: ann/dev/first, instances: 16, resources: {gpus: 1}, command: work}
    runsFor: [10s, 90s, 20s, 100s, 30s, 110s, 40s, 120s, 130s, 50s, 140s, 60s, 150s, 70s, 160s, 80s]
  - {at: 1s, apply: {kind: batch, job: ann/dev/backlog, instances: 100, resources: {gpus: 1}, command: work}, runsFor: 200s}
  - {at: 2s, apply: {kind: batch, job: bob/dev/large, priority: 1, resources: {gpus: 8}, command: work}}
# expect first bob/dev/large RUNNING = ..160s
# expect count * PREEMPTING = 0
# expect nodes ann/dev/backlog ASSIGNED to=159s = 1
# expect at 161s ann/dev/backlog RUNNING = 8
