# Half the cpus are on a node that is dedicated to a third role. Two equal queues split the rest evenly.
kind: scenario
until: 1h
nodes:
  - {name: shared, resources: {cpus: 8, mem: 64GiB}}
  - {name: db, resources: {cpus: 8, mem: 64GiB}, attributes: {dedicated: db}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 50%}, {name: b, capacity: 50%}]}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/first, queue: a, instances: 20, resources: {cpus: 1}, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/second, queue: b, instances: 20, resources: {cpus: 1}, command: work}}
# expect at 2m ann/dev/first RUNNING = 4
# expect at 2m bob/dev/second RUNNING = 4
# survives failovers
