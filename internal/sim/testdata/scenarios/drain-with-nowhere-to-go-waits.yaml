kind: scenario
until: 2h
nodes: [{name: big, count: 2, resources: {cpus: 8, mem: 64GiB}}, {name: small, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, resources: {cpus: 5}, command: work}}
  - {at: 1s, apply: {kind: batch, job: b/d/j, resources: {cpus: 5}, command: work}, runsFor: 20m}
  - {at: 5m, drain: big1}
  - {at: 30m, drain: big2, timeout: 1h}
# expect times s/p/web DRAINING = 1201s 90m
# expect always s/p/web RUNNING to=89m = 1
# survives failovers
