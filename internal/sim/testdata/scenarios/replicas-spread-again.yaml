# Drains put three instances on one node. Once the others are back, an update spreads them again.
kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 8, mem: 64GiB, gpus: 4}}]
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/other, resources: {cpus: 2}, command: work}}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 1, gpus: 1}, command: serve}}
  - {at: 100s, drain: [n2, n3]}
  - {at: 600s, return: [n2, n3]}
  - {at: 700s, apply: {kind: service, job: shop/prod/web, instances: 3, resources: {cpus: 1, gpus: 1}, env: {V: "2"}, command: serve}}
# expect nodes shop/prod/web RUNNING to=1s = 3
# expect at 600s shop/prod/web RUNNING on=n1 = 3
# expect nodes shop/prod/web RUNNING from=700s = 3
# survives failovers
