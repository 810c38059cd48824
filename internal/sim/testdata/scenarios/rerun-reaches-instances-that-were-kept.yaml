kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: &j {kind: batch, job: r/d/j, instances: 2, resources: {cpus: 1}, command: v1}, runsFor: 10m}
  - {at: 2m, apply: {<<: *j, command: v2}, runsFor: 1m, keepStarted: true}
  - {at: 20m, apply: {<<: *j, command: v2}, runsFor: 1m, rerun: true}
  - {at: 30m, apply: {<<: *j, command: v2}, runsFor: 1m, rerun: true}
# expect times r/d/j FINISHED = 10m 10m 21m 21m
