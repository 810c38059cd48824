# Bob's tasks really take an hour, and one ends every few minutes. Each would put the wide job off
# only a little, but all together may do so by no more than two hours.
kind: scenario
until: 12h
nodes: [{name: n, resources: {cpus: 9, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: cy/dev/running, resources: {cpus: 1}, timeLimit: 5h, command: work}, runsFor: 5h}
  - {at: 0s, apply: {kind: batch, job: bob/dev/j1, instances: 8, resources: {cpus: 1}, command: work}, runsFor: [25m, 30m, 35m, 40m, 45m, 50m, 55m, 60m]}
  - {at: 1s, apply: {kind: batch, job: bob/dev/j2, instances: 200, resources: {cpus: 1}, command: work}, runsFor: 1h}
  - {at: 3h, apply: {kind: batch, job: ann/dev/wide, priority: 1, resources: {cpus: 9}, command: work}, runsFor: 1h}
# expect times ann/dev/wide RUNNING = 301m..7h
