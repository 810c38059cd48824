kind: scenario
until: 20m
nodes: [{name: n, count: 1, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/dev/first, resources: {cpus: 1}, command: work}, runsFor: 2m}
  - {at: 0s, apply: {kind: batch, job: a/dev/next, resources: {cpus: 2}, command: work, after: [a/dev/first]}, runsFor: 2m}
  - {at: 1s, apply: {kind: batch, job: a/dev/hog, resources: {cpus: 3}, command: work}, runsFor: 5m}
  - {at: 250s, restart: a/dev/first, all: true}
# expect times a/dev/next RUNNING = 370s
