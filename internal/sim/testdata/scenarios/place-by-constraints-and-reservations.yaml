kind: scenario
until: 10m
nodes:
  - {name: a, count: 2, resources: {cpus: 2, mem: 8GiB}, attributes: {rack: a}}
  - {name: b, count: 2, resources: {cpus: 2, mem: 8GiB}, attributes: {rack: b}}
  - {name: own, resources: {cpus: 2, mem: 8GiB}, attributes: {dedicated: db/main}}
  - {name: reserved, resources: {cpus(shop): 4, mem: 8GiB}}
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/spread, instances: 3, resources: {cpus: 1}, constraints: [{attribute: rack, limit: 1}], command: serve}}
  - {at: 1s, apply: {kind: service, job: ann/dev/not-a, resources: {cpus: 1}, constraints: [{attribute: rack, notIn: [a]}], command: serve}}
  - {at: 2s, apply: {kind: service, job: ann/dev/rest, instances: 20, resources: {cpus: 1}, command: serve}}
  - {at: 3s, apply: {kind: service, job: db/prod/main, resources: {cpus: 1}, constraints: [{attribute: dedicated, in: [db/main]}], command: serve}}
  - {at: 4s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4}, command: serve}}
# expect count ann/dev/spread RUNNING on=a* = 1
# expect count ann/dev/spread RUNNING on=b* = 1
# expect count ann/dev/not-a RUNNING on=b* = 1
# expect count ann/* RUNNING = 8
# expect times * RUNNING on=own = 3s
# expect times * RUNNING on=reserved = 4s
