# survives failovers
# A service has an instance on each node. One of them may be down.
kind: scenario
until: 2h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/web, instances: 2, tier: preemptible, resources: {cpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: bob/dev/whole, resources: {cpus: 8}, command: work}, runsFor: 1h}
# expect times bob/dev/whole RUNNING = 11m..20m
# expect count * PREEMPTING = 1
# expect always ann/dev/web RUNNING from=1s = 1..2
# expect at 30m ann/dev/web RUNNING = 2
