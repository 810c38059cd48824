kind: scenario
until: 8m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/stuck, command: serve}, startsIn: never}
# expect count ann/dev/stuck ASSIGNED = 2
# expect first ann/dev/stuck ENDED = 5m..6m
