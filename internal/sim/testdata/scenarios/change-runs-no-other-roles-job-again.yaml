kind: scenario
until: 30m
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &first {kind: batch, job: a/dev/first, command: work}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: a/dev/own, command: work, after: [a/dev/first]}, runsFor: 1m}
  - {at: 0s, apply: {kind: batch, job: b/dev/other, command: work, after: [a/dev/first]}, runsFor: 1m}
  - {at: 5m, apply: {<<: *first, command: more}, runsFor: 1m}
# expect times a/dev/own FINISHED = 2m 7m
# expect times b/dev/other FINISHED = 2m
