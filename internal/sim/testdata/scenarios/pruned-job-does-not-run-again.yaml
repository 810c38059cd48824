kind: scenario
until: 2200h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: [&first {kind: batch, job: r/d/first, command: v1}, &second {kind: batch, job: r/d/second, command: work, after: r/d/first}], runsFor: 1m}
  - {at: 0s, apply: &parts {kind: batch, job: r/d/parts, instances: 4, command: work}, runsFor: 1m, exits: [0, 1]}
  - {at: 700h, failover: 1s}
  - {at: 720h, apply: [*first, *second, *parts], runsFor: 1m}
  - {at: 721h, apply: {<<: *parts, instances: 5, resources: {mem: 1GiB}}, runsFor: 1m}
  - {at: 2000h, apply: [*second, {<<: *first, command: v2}], runsFor: 1m}
# expect times r/d/first ASSIGNED = 0s 2000h
# expect times r/d/second ASSIGNED = 1m 2000h1m
# expect count r/d/parts ASSIGNED from=1m = 3
# expect count r/d/parts/[134] FINISHED = 3
