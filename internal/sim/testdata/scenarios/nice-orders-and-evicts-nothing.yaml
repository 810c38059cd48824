kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/runs, nice: 100, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 1s, apply: {kind: batch, job: ml/dev/early, nice: 1, resources: {cpus: 1}, command: work}, runsFor: 1m}
  - {at: 2s, apply: {kind: batch, job: ml/dev/late, resources: {cpus: 1}, command: work}, runsFor: 1m}
# expect times ml/dev/late RUNNING = 1m
# expect times ml/dev/early RUNNING = 2m
# expect count * PREEMPTING = 0
