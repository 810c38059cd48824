# The service exits every two minutes and backs off ever longer, beside a backlog that is ahead of it in line.
kind: scenario
until: 20m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 4}, command: serve}, runsFor: 2m, exits: 1}
  - {at: 10s, apply: {kind: batch, job: bob/dev/backlog, instances: 40, resources: {cpus: 4}, timeLimit: 1h, command: work}, runsFor: 55m}
# expect times shop/prod/web RUNNING to=500s = 0s 120s 241s 363s 487s
# expect always bob/dev/backlog PLACED = ..1
# survives failovers
