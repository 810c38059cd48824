kind: scenario
until: 1h
nodes: [{name: n, count: 4, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, maintenance: [n3, n4]}
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 4, resources: {cpus: 1}, command: v1}}
  - {at: 1m, return: [n3, n4]}
  - {at: 2m, apply: {<<: *web, constraints: {attribute: host, limit: 1}}}
  - {at: 20m, apply: {<<: *web, constraints: {attribute: host, notIn: n1}}}
# expect count s/p/web ASSIGNED from=1m to=19m = 2
# expect at 19m s/p/web RUNNING on=n1 = 1
# expect at 19m s/p/web RUNNING on=n2 = 1
# expect count s/p/web ASSIGNED from=20m = 1
# expect at 1h s/p/web RUNNING on=n1 = 0
# expect update s/p/web ROLLED_FORWARD
# survives failovers
