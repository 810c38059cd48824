kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &a {kind: batch, job: r/d/a, command: v1}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: r/d/b, command: work, after: r/d/a}, runsFor: 30m}
  - {at: 5m, apply: {<<: *a, command: v2}, runsFor: 1m}
  - {at: 6m, apply: {<<: *a, command: v2}, runsFor: 1m, keepStarted: true}
  - {at: 10m, apply: {<<: *a, command: v3}, runsFor: 1m, rerun: true}
# expect refused 5m r/d/b has started
# expect times r/d/a ASSIGNED = 0s 6m 10m
# expect times r/d/b ASSIGNED = 1m 11m
