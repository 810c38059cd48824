# Bob teaches the scheduler that his tasks take a minute, and then runs long ones that end at
# different times. The wide job waits for those that went ahead at once, and for no others.
kind: scenario
until: 12h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/j1, instances: 8, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 2m, apply: {kind: batch, job: ann/dev/running, resources: {cpus: 4}, timeLimit: 1h, command: work}, runsFor: 1h}
  - {at: 3m, apply: {kind: batch, job: cy/dev/wide, priority: 1, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 4m, apply: {kind: batch, job: bob/dev/j2, instances: 1000, resources: {cpus: 1}, command: work}, runsFor: [2h, 3h, 4h, 5h]}
# expect count bob/dev/j2 RUNNING to=5h = 4
# expect times cy/dev/wide RUNNING = 304m
# expect count * PREEMPTING|KILLING|FAILED = 0
