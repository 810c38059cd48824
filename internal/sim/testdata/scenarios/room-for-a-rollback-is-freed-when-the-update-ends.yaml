# The new version is smaller, and what it does not need goes to others once it has proved itself.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4, gpus: 2}, command: serve}}
  - {at: 10s, apply: {kind: batch, job: bob/dev/backlog, instances: 40, resources: {cpus: 1}, command: work}}
  - {at: 20s, apply: {kind: batch, job: bob/dev/train, priority: 1, resources: {cpus: 1, gpus: 1}, command: work}}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 1, gpus: 1}, command: serve, update: {watch: 1m}}}
# expect update shop/prod/web ROLLED_FORWARD
# expect at 159s bob/dev/* RUNNING = 4
# expect at 161s bob/dev/* RUNNING = 7
# survives failovers
