kind: scenario
until: 30m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 4}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/gpus, instances: 4, resources: {cpus: 1, gpus: 1}, command: work}}
  - {at: 5m, nodeDown: n}
  - {at: 305s, nodeUp: n, resources: {cpus: 8, mem: 64GiB}}
  - {at: 6m, apply: {kind: batch, job: bob/dev/cpus, resources: {cpus: 1}, command: work}}
# expect times bob/dev/cpus RUNNING = 6m
# survives failovers
