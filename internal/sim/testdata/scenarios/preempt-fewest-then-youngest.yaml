kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/old-large, resources: {cpus: 2}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/young-large, resources: {cpus: 2}, command: work}}
  - {at: 2m, apply: {kind: batch, job: ann/dev/small, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 5m, apply: {kind: batch, job: ann/dev/high, priority: 1, resources: {cpus: 2}, command: work}}
# expect count * PREEMPTING = 1
# expect count ann/dev/young-large PREEMPTING = 1
