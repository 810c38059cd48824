# Both queues borrow from an idle third, so the service could not take back room that it lost.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 10, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 20%}, {name: b, capacity: 30%}, {name: idle, capacity: 50%}]}}
  - {at: 1s, apply: {kind: service, job: shop/prod/web, queue: a, instances: 3, resources: {cpus: 2}, command: serve}, stopsIn: 5s}
  - {at: 10s, apply: {kind: batch, job: bob/dev/backlog, queue: b, instances: 20, resources: {cpus: 2}, command: work}, runsFor: 10h}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, queue: a, instances: 3, resources: {cpus: 2}, env: {V: "2"}, command: serve}}
# expect update shop/prod/web ROLLED_FORWARD
# expect at 1h shop/prod/web RUNNING = 3
# expect count bob/dev/backlog ASSIGNED = 2
# survives failovers
