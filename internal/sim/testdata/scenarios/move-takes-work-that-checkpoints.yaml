# Of the two tasks that keep a node each, only one can save its work.
kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/plain, resources: {cpus: 2}, constraints: [{attribute: host, in: [n1]}], command: work}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/filler, resources: {cpus: 6}, command: work}, runsFor: 5m}
  - {at: 2s, apply: {kind: batch, job: ann/dev/saves, resources: {cpus: 2}, checkpoint: {signal: USR1, before: 1m}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/whole, resources: {cpus: 8}, command: work}, runsFor: 1h}
# expect times bob/dev/whole RUNNING on=n2 = 11m..13m
# expect count * PREEMPTING = 1
# expect count ann/dev/saves RUNNING on=n1 = 1
