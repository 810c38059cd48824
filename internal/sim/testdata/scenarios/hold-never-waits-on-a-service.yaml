kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 1}, command: serve}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, priority: 1, resources: {cpus: 4}, command: work}}
  - {at: 2s, apply: {kind: batch, job: cy/dev/small, instances: 3, resources: {cpus: 1}, command: work}}
# expect times cy/dev/small RUNNING = 2s 2s 2s
# expect count bob/dev/wide ASSIGNED = 0
