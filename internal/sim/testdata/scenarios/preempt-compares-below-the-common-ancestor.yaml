# Leaf x is above its own guarantee, but its parent is not, so only its sibling may take from it.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      kind: queues
      queues:
        - {name: left, capacity: 50%, queues: [{name: x, capacity: 50%}, {name: y, capacity: 50%}]}
        - {name: right, capacity: 25%}
        - {name: third, capacity: 25%}
  - {at: 0s, apply: {kind: batch, job: cy/dev/third, queue: third, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/x, queue: x, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 5m, apply: {kind: batch, job: bob/dev/right, queue: right, instances: 4, resources: {cpus: 1}, command: work}}
  - {at: 10m, apply: {kind: batch, job: dee/dev/y, queue: y, instances: 4, resources: {cpus: 1}, command: work}}
# expect count ann/dev/x PREEMPTING to=9m = 0
# expect count cy/dev/third PREEMPTING = 2
# expect count ann/dev/x PREEMPTING = 2
# expect at 1h dee/dev/y RUNNING = 2
# expect at 1h bob/dev/right RUNNING = 2
