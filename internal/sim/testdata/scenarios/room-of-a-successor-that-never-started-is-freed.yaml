kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 1}, availability: {maxDown: 0}, command: serve}}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 1}, availability: {maxDown: 0}, command: hangs}, startsIn: never}
  - {at: 420s, apply: {kind: batch, job: bob/dev/later, resources: {cpus: 1}, command: work}}
# expect update shop/prod/web ROLLED_BACK
# expect times bob/dev/later RUNNING = 420s
# survives failovers
