kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/old, resources: {cpus: 1}, command: work}}
  - {at: 1s, apply: &young {kind: batch, job: r/d/young, resources: {cpus: 1}, command: work}}
  - {at: 2s, apply: {<<: *young, priority: 9}}
  - {at: 3s, apply: {kind: batch, job: r/d/urgent, priority: 5, resources: {cpus: 1}, command: work}}
# expect times r/d/old PREEMPTING = 3s
# expect always r/d/young RUNNING from=1s = 1
# expect count r/d/young ASSIGNED = 1
# survives failovers
