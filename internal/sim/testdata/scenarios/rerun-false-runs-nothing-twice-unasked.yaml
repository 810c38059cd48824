kind: scenario
until: 1h
nodes: [{name: a, resources: {cpus: 4, mem: 64GiB}}, {name: b, resources: {cpus: 4, mem: 64GiB}}, {name: c, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, maxPriority: 9, queues: [{name: default}]}}
  - {at: 0s, apply: {kind: batch, job: ml/dev/low, rerun: false, maxFailures: 5, resources: {cpus: 4}, constraints: [{attribute: node, in: a}], command: work}}
  - {at: 0s, apply: {kind: batch, job: ml/dev/gang, rerun: false, gang: true, instances: 2, resources: {cpus: 4}, constraints: [{attribute: node, notIn: a}], command: work}}
  - {at: 1m, restart: ml/dev/low}
  - {at: 1m, restart: ml/dev/gang}
  - {at: 2m, apply: {kind: batch, job: ml/dev/high, priority: 5, resources: {cpus: 4}, constraints: [{attribute: node, in: a}], command: work}, runsFor: 1m}
  - {at: 5m, nodeCrash: b}
  - {at: 10m, nodeUp: b}
# expect times ml/dev/low RUNNING = 0s 1m
# expect times ml/dev/gang RUNNING = 0s 0s 1m 1m
# expect at 20m * ACTIVE = 0
