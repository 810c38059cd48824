kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 6, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/batch, instances: 3, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: service, job: ann/dev/web, instances: 3, availability: {maxDown: 1}, resources: {cpus: 1}, command: serve}}
  - {at: 5m, apply: {kind: batch, job: ann/dev/high, priority: 1, instances: 3, resources: {cpus: 1}, command: work}}
# expect at 6m ann/dev/high RUNNING = 3
# expect always ann/dev/web RUNNING from=1m = 2..
