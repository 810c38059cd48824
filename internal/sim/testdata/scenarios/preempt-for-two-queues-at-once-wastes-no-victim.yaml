# After Kueue 2596. Two queues each need one and a half of the borrower's slow-stopping tasks.
# Neither waits for the other's victims, and the two together take three.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 40%}, {name: b, capacity: 40%}, {name: c, capacity: 20%}]}}
  - {at: 0s, apply: {kind: batch, job: c/d/fill, queue: c, instances: 4, resources: {cpus: 2}, command: work, killGrace: 5m}, stopsIn: 4m}
  - {at: 10m, apply: {kind: batch, job: a/d/one, queue: a, resources: {cpus: 3}, command: work}}
  - {at: 11m, apply: {kind: batch, job: b/d/two, queue: b, resources: {cpus: 3}, command: work}}
# expect times c/d/fill PREEMPTING = 10m 10m 11m
# expect times a/d/one RUNNING = 14m
# expect times b/d/two RUNNING = 15m
# survives failovers
