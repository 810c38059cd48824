# A service's replacement evicts for room on n2, which is drained too before the victim has gone.
# That room is no use now, so the old task goes on until n2 is back.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 2, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, command: v1, priority: 1, resources: {cpus: 2}}}
  - {at: 1s, apply: {kind: batch, job: s/d/low, command: work, resources: {cpus: 2}}, stopsIn: 20s}
  - {at: 5m, drain: n1}
  - {at: 305s, drain: n2}
  - {at: 30m, return: n2}
# expect always s/p/web RUNNING = 1
# expect times s/p/web RUNNING on=n2 = 30m
