# Instance 1 would be the second on its node when the edit begins, but is alone there when its turn comes.
kind: scenario
until: 1h
nodes:
  - {name: a, resources: {cpus: 2, mem: 8GiB}}
  - {name: b, resources: {cpus: 2, mem: 8GiB}}
events:
  - {at: 0s, cordon: b}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, instances: 2, resources: {cpus: 1}, command: serve}, runsFor: [2m, forever]}
  - {at: 1m, apply: {kind: service, job: shop/prod/web, instances: 2, resources: {cpus: 1}, constraints: [{attribute: node, limit: 1}], command: serve}}
  - {at: 3m, return: b}
# expect count shop/prod/web/1 RESTARTING = 0
# expect update shop/prod/web ROLLED_FORWARD
