kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 1, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, resources: {cpus: 1}, command: v1, availability: {maxDown: 0}}}
  - {at: 5m, drain: n}
  - {at: 10m, return: n}
# expect always s/p/web RUNNING = 1
# expect at 11m s/p/web ACTIVE = 1
# survives failovers
