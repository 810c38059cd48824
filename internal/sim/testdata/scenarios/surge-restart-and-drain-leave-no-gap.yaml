kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, command: v1, availability: {maxDown: 0, upFor: 20s}}, startsIn: 1m}
  - {at: 5m, drain: n1}
  - {at: 10m, restart: s/p/web}
# expect always s/p/web RUNNING from=1m = 1..2
# expect times s/p/web DRAINING = 380s
# expect times s/p/web RESTARTING reason=restarted = 680s
# expect at 1h s/p/web ACTIVE = 1
# survives failovers
