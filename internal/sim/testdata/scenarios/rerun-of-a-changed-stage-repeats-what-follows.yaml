kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - at: 0s
    runsFor: 1m
    apply:
      - &a {kind: batch, job: r/d/a, command: v1}
      - &b {kind: batch, job: r/d/b, command: work, after: r/d/a}
      - &c {kind: batch, job: r/d/c, command: work, after: r/d/b}
  - {at: 10m, apply: [*c, *b, {<<: *a, command: v2}], runsFor: 1m}
  - {at: 20m, apply: {<<: *b, command: other}, runsFor: 1m}
  - {at: 30m, restart: r/d/a, all: true}
# expect times r/d/a ASSIGNED = 0s 10m 30m
# expect times r/d/b ASSIGNED = 1m 11m 20m
# expect times r/d/c ASSIGNED = 2m 12m 21m
# survives failovers
