kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/most, instances: 3, resources: {gpus: 0.6}, command: work}}
  - {at: 1m, kill: ann/dev/most, instances: 2}
  - {at: 2m, apply: {kind: batch, job: ann/dev/rest, instances: 3, resources: {gpus: 0.4}, command: work}}
# expect count ann/dev/most RUNNING = 2
# expect count ann/dev/rest RUNNING = 2
