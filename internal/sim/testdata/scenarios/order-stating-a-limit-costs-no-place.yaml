# One job states twelve hours. An equal one that comes later states nothing.
kind: scenario
until: 4h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: cy/dev/running, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 10s, apply: {kind: batch, job: ann/dev/stated, resources: {cpus: 8}, timeLimit: 12h, command: work}, runsFor: 1h}
  - {at: 20s, apply: {kind: batch, job: bob/dev/unstated, resources: {cpus: 8}, command: work}, runsFor: 1h}
# expect times ann/dev/stated RUNNING = 1h
# expect times bob/dev/unstated RUNNING = 2h
