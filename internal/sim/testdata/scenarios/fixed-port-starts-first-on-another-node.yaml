kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/in, instances: 2, ports: [{name: http, number: 80}], availability: {maxDown: 0}, command: v1}}
  - {at: 5m, apply: {kind: service, job: s/p/in, instances: 2, ports: [{name: http, number: 80}], availability: {maxDown: 0}, command: v2}, startsIn: 10s}
# expect always * RUNNING from=1m = 2..
# expect always * PLACED on=n1 = ..1
# expect update s/p/in ROLLED_FORWARD
# survives failovers
