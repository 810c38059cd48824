kind: scenario
until: 10m
nodes: [{name: n, count: 4, resources: {cpus: 5, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      kind: queues
      queues:
        - {name: left, capacity: 50%, queues: [{name: busy, capacity: 20%}, {name: idle, capacity: 80%}]}
        - {name: right, capacity: 50%}
        - {name: none, capacity: 0%}
  - {at: 0s, apply: {kind: batch, job: cy/dev/none, queue: none, instances: 50, resources: {cpus: 1}, command: work}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/right, queue: right, instances: 50, resources: {cpus: 1}, command: work}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/busy, queue: busy, instances: 50, resources: {cpus: 1}, command: work}}
# expect at 10m ann/dev/busy RUNNING = 10
# expect at 10m bob/dev/right RUNNING = 10
# expect count * PREEMPTING = 0
