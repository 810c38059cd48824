# The service runs on borrowed cpus. While it backs off, their owner takes them as it could have taken the task's.
kind: scenario
until: 10m
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: owner, capacity: 100%}, {name: guest, capacity: 0%}]}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, queue: guest, resources: {cpus: 4}, command: serve}, runsFor: 1s, exits: 1}
  - {at: 100s, apply: {kind: batch, job: bob/dev/guest, queue: guest, resources: {cpus: 4}, command: work}}
  - {at: 110s, apply: {kind: batch, job: ann/dev/owner, queue: owner, resources: {cpus: 4}, command: work}}
# expect at 109s shop/prod/web THROTTLED = 1
# expect times ann/dev/owner RUNNING = 110s
# expect count bob/dev/guest ASSIGNED = 0
# expect count * PREEMPTING = 0
# survives failovers
