kind: scenario
until: 1h
nodes:
  - {name: late, resources: {cpus: 4, mem: 8GiB}, attributes: {id: late}}
  - {name: soon, resources: {cpus: 4, mem: 8GiB}, attributes: {id: soon}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/late, resources: {cpus: 2}, timeLimit: 30m, constraints: [{attribute: id, in: [late]}], command: work}, runsFor: 30m}
  - {at: 0s, apply: {kind: batch, job: ann/dev/soon, instances: 2, resources: {cpus: 1}, timeLimit: 10m, constraints: [{attribute: id, in: [soon]}], command: work}, runsFor: 10m}
  - {at: 1s, apply: {kind: batch, job: bob/dev/wide, resources: {cpus: 4}, command: work}}
  - {at: 2s, apply: {kind: batch, job: cy/dev/small, instances: 4, resources: {cpus: 1}, command: work}}
# expect times bob/dev/wide RUNNING on=soon = 10m
# expect times cy/dev/small RUNNING on=late = 2s 2s 30m 30m
