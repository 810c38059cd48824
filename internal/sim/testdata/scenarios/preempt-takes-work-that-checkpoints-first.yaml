# The older task saves its work when it is warned, so it loses less than the younger.
kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/saves, resources: {cpus: 4}, checkpoint: {signal: USR1, before: 1m}, command: work}}
  - {at: 1h, apply: {kind: batch, job: ann/dev/young, resources: {cpus: 4}, command: work}}
  - {at: 2h, apply: {kind: batch, job: ann/dev/high, priority: 1, resources: {cpus: 4}, command: work}}
# expect count * PREEMPTING = 1
# expect count ann/dev/saves PREEMPTING = 1
