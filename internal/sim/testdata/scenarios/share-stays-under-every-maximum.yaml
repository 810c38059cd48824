kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 10, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      kind: queues
      queues:
        - {name: team, capacity: 20%, max: 50%, queues: [{name: x, capacity: 50%, max: 50%}, {name: y, capacity: 50%}]}
        - {name: other, capacity: 80%}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: x, instances: 50, resources: {cpus: 2}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/y, queue: y, instances: 50, resources: {cpus: 1}, command: work}}
# expect count ann/dev/x RUNNING = 2
# expect count bob/dev/y RUNNING = 6
