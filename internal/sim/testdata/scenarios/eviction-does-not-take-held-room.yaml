# A task of 2 cpus is first in line, and will start at 30m. A short task goes ahead of it. Production
# work without a time limit, which stands behind both, does not get the held room by evicting that one.
kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 2, mem: 16GiB}}]
events:
  - {at: 0s, apply: [{kind: queues, queues: [{name: c, ordering: fifo}]}, {kind: quota, role: a, quota: {cpus: 16, mem: 16GiB}}]}
  - {at: 0s, apply: {kind: batch, job: a/d/runs, tier: production, resources: {cpus: 1}, timeLimit: 30m, command: work}, runsFor: 30m}
  - {at: 1m, apply: {kind: batch, job: a/d/first, tier: production, resources: {cpus: 2}, command: work}, runsFor: 10m}
  - {at: 2m, apply: {kind: batch, job: a/d/short, resources: {cpus: 1}, timeLimit: 5m, command: work}, runsFor: 5m}
  - {at: 3m, apply: {kind: batch, job: a/d/endless, tier: production, resources: {cpus: 1}, command: work}}
# expect times a/d/first RUNNING = 30m
