# One job is slow to stop, one would be lost for good, and one is shielded by its queue.
kind: scenario
until: 12h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: own, capacity: 100%}, {name: spare, capacity: 0%}, {name: shielded, capacity: 0%, minRunTime: 1h}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/first, queue: own, resources: {cpus: 4}, command: work}, runsFor: 10h}
  - {at: 2s, apply: {kind: batch, job: ann/dev/wide, queue: own, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 3s, apply: {kind: batch, job: bob/dev/slow, queue: spare, resources: {cpus: 1}, killGrace: 30m, command: work}}
  - {at: 3s, apply: {kind: batch, job: bob/dev/once, queue: spare, resources: {cpus: 1}, rerun: false, command: work}}
  - {at: 3s, apply: {kind: batch, job: bob/dev/young, queue: shielded, resources: {cpus: 1}, command: work}}
# expect count bob/dev/* RUNNING to=11h = 0
# expect times ann/dev/wide RUNNING = 36001s
