# The larger version needs a victim's room. The old task serves for as long as the victim takes to stop.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: shop/prod/web, priority: 1, resources: {cpus: 2}, command: serve}}
  - {at: 10s, apply: {kind: batch, job: shop/dev/low, resources: {cpus: 2}, command: work}, stopsIn: 25s}
  - {at: 100s, apply: {kind: service, job: shop/prod/web, priority: 1, resources: {cpus: 4}, command: serve}}
# expect times shop/dev/low PREEMPTING = 100s
# expect times shop/prod/web RESTARTING = 125s
# expect times shop/prod/web RUNNING = 0s 125s
# survives failovers
