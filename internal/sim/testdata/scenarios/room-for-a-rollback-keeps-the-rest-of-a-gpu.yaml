# survives failovers
# The new version uses a quarter of the device that the old one needs whole.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 8GiB, gpus: 1}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/model, resources: {cpus: 1, gpus: 1}, command: old}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/fill, resources: {cpus: 1, gpus: 0.5}, command: work}}
  - {at: 2m, apply: {kind: service, job: shop/prod/model, resources: {cpus: 1, gpus: 0.25}, command: new}, runsFor: 5s, exits: 1}
# expect update shop/prod/model ROLLED_BACK
# expect count bob/dev/fill RUNNING = 0
# expect at 30m shop/prod/model RUNNING = 1
