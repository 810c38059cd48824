kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 1, mem: 64GiB}}]
events:
  - at: 0s
    apply: {kind: batch, job: bob/dev/gang, gang: true, maxFailures: 2, instances: 3, resources: {cpus: 1}, command: work}
    runsFor: [5m, forever, forever]
    exits: 1
    stopsIn: 10s
# expect count bob/dev/gang ASSIGNED = 6
# expect instants bob/dev/gang ASSIGNED = 2
# expect count bob/dev/gang/0 FAILED = 2
# expect at 1h bob/dev/gang ACTIVE = 0
# survives failovers
