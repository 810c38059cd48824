# The service restarts beside the booked room, and its own is still kept under the next leader.
kind: scenario
until: 30m
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: a, role: ann, resources: {cpus: 2}, start: now, duration: 1h}}
  - {at: 0s, apply: {kind: service, job: shop/prod/web, resources: {cpus: 2}, command: serve}, stopsIn: 20s}
  - {at: 1m, apply: {kind: batch, job: bob/dev/fill, priority: 1, resources: {cpus: 2}, command: work}}
  - {at: 2m, restart: shop/prod/web}
  - {at: 125s, failover: 1s}
# expect times shop/prod/web RUNNING = 0s 140s
# expect count bob/dev/fill RUNNING = 0
