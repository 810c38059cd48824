kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, resources: {cpus: 6}, command: work}}
  - {at: 1s, apply: {kind: batch, job: b/d/long, resources: {cpus: 4}, command: work}, runsFor: 1h}
  - {at: 5m, drain: n1}
  - {at: 10m, return: n1}
  - {at: 11m, apply: {kind: batch, job: b/d/next, resources: {cpus: 4}, command: work}}
# expect times b/d/next ASSIGNED = 11m
# expect count s/p/web ASSIGNED = 1
