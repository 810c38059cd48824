kind: scenario
until: 2h
nodes: [{name: n, count: 3, resources: {cpus: 4, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: demo, role: ann, instances: 2, resources: {cpus: 4}, start: 1h, duration: 1h}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/demo, reservation: demo, gang: true, instances: 2, resources: {cpus: 4}, command: work}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/fill, instances: 12, resources: {cpus: 1}, command: work}}
  - {at: 10m, nodeCrash: n1}
# expect times ann/dev/demo RUNNING = 1h 1h
