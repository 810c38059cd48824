kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: wide, capacity: 75%}, {name: narrow, capacity: 25%, max: 25%}]}}
  - {at: 0s, apply: &j {kind: batch, job: r/d/j, queue: wide, instances: 4, resources: {cpus: 1}, command: work}, runsFor: [10m, 20m, 30m, 30m]}
  - {at: 1m, apply: {<<: *j, queue: narrow}}
  - {at: 2m, apply: {kind: batch, job: r/d/next, queue: narrow, resources: {cpus: 1}, command: work}}
# expect count r/d/j ASSIGNED = 4
# expect times r/d/next ASSIGNED = 10m
