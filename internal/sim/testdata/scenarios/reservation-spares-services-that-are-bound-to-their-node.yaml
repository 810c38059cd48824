kind: scenario
until: 3h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 16GiB, disk: 100GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/db, resources: {cpus: 2}, volumes: [{name: data, size: 1GiB}], command: serve}}
  - {at: 1m, apply: {kind: reservation, name: both, role: ann, instances: 2, resources: {cpus: 7}, start: 1h, duration: 1h}}
  - {at: 2m, apply: {kind: service, job: ops/prod/ship, everyNode: true, resources: {cpus: 1}, command: serve}}
  - {at: 3m, apply: {kind: reservation, name: all, role: ann, resources: {cpus: 8}, start: 1h, duration: 1h}}
  - {at: 4m, apply: {kind: reservation, name: rest, role: ann, instances: 2, resources: {cpus: 5}, start: 1h, duration: 1h}}
  - {at: 5m, apply: {kind: batch, job: bob/dev/fill, instances: 12, resources: {cpus: 1}, command: work}}
  - {at: 6m, restart: shop/prod/db}
  - {at: 7m, apply: {kind: service, job: ann/prod/ship, everyNode: true, reservation: rest, command: serve}}
# expect refused 1m may not be evicted, such as shop/prod/db
# expect refused 3m may not be evicted
# expect refused 7m everyNode
# expect times shop/prod/db RUNNING = 0s 6m
# expect always */prod/* RUNNING from=7m = 3
# expect count bob/dev/fill PREEMPTING = 10
