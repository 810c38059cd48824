# Instance 0 has no room to grow, so instance 1 goes out of turn while it is not yet up.
# It is up before its victim has gone, and still takes the room.
kind: scenario
until: 10m
nodes:
  - {name: a, resources: {cpus: 1, mem: 8GiB}}
  - {name: b, resources: {cpus: 2, mem: 8GiB}}
events:
  - {at: 0s, apply: {kind: batch, job: shop/dev/low, resources: {cpus: 1}, constraints: [{attribute: node, in: [b]}], command: work}, stopsIn: 25s}
  - {at: 0s, apply: {kind: service, job: shop/prod/log, everyNode: true, resources: {cpus: 1}, command: old}, startsIn: [0s, 1m]}
  - {at: 61s, apply: {kind: service, job: shop/prod/log, everyNode: true, resources: {cpus: 2}, command: new}}
# expect times shop/dev/low PREEMPTING = 61s
# expect first shop/prod/log/1 RUNNING from=62s = 86s
