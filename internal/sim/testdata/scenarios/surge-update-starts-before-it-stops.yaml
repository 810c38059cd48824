kind: scenario
until: 30m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 3, command: v1, availability: {maxDown: 0, surge: 2}}, stopsIn: 5s}
  - {at: 5m, apply: {<<: *web, command: v2, update: {watch: 30s}}, startsIn: 10s}
# expect always s/p/web/0 RUNNING = 1..2
# expect always s/p/web/2 RUNNING = 1..2
# expect always s/p/web PLACED = 3..5
# expect times s/p/web ASSIGNED from=1m = 300s 300s 345s
# expect times s/p/web RESTARTING reason=updated = 340s 340s 385s
# expect at 30m s/p/web ACTIVE = 3
# expect update s/p/web ROLLED_FORWARD
# survives failovers
