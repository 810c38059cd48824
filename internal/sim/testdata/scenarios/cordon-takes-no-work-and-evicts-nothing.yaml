kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, command: serve}}
  - {at: 1m, cordon: n}
  - {at: 2m, apply: {kind: batch, job: ml/dev/a, command: work}}
  - {at: 3m, failover: 1s}
  - {at: 10m, return: n}
# expect always shop/prod/web RUNNING from=1s = 1
# expect times ml/dev/a RUNNING = 10m
