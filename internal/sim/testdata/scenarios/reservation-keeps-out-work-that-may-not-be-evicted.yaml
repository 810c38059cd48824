kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: demo, role: ann, resources: {cpus: 6}, start: 1h, duration: 1h}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/in-time, rerun: false, resources: {cpus: 4}, timeLimit: 30m, command: work}, runsFor: 30m}
  - {at: 2s, apply: {kind: batch, job: bob/dev/endless, rerun: false, instances: 3, resources: {cpus: 1}, command: work}}
# expect times bob/dev/in-time ASSIGNED = 1s
# expect times bob/dev/endless ASSIGNED = 2s 2s 2h
# expect count * PREEMPTING = 0
# survives failovers
