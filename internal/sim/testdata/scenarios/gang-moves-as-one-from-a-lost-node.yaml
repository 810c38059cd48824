kind: scenario
until: 1h
nodes:
  - {name: n, count: 2, resources: {cpus: 1, mem: 64GiB}}
  - {name: spare, resources: {cpus: 1, mem: 64GiB}}
events:
  - {at: 0s, nodeDown: spare}
  - {at: 2m, apply: {kind: batch, job: bob/dev/gang, gang: true, instances: 2, resources: {cpus: 1}, command: work}, runsFor: 10m}
  - {at: 3m, nodeUp: spare}
  - {at: 5m, nodeCrash: n1}
# expect count bob/dev/gang ASSIGNED = 4
# expect instants bob/dev/gang ASSIGNED = 2
# expect count bob/dev/gang FINISHED = 2
