# After a review of Kueue PR 13797. The victim's node dies while it is stopping.
# Its evictor does not wait for it, and takes its guarantee back on the other node.
kind: scenario
until: 1h
nodes:
  - {name: n, count: 2, resources: {cpus: 4, mem: 4GiB}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%}, {name: b, capacity: 0%}]}}
  - {at: 0s, apply: {kind: batch, job: b/d/old, queue: b, resources: {cpus: 4}, command: work}, stopsIn: 20s}
  - {at: 1m, apply: {kind: batch, job: b/d/young, queue: b, resources: {cpus: 4}, command: work}, stopsIn: 20s}
  - {at: 5m, apply: {kind: batch, job: a/d/owner, queue: a, resources: {cpus: 4}, command: work}}
  - {at: 305s, nodeCrash: n2}
# expect times b/d/young PREEMPTING on=n2 = 5m
# expect times a/d/owner RUNNING on=n1 = ..7m
