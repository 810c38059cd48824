kind: scenario
until: 1h
nodes: [{name: old, resources: {cpus: 4, mem: 64GiB}}, {name: new, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, drain: new}
  - {at: 1s, apply: {kind: batch, job: bob/dev/gang, gang: true, availability: {maxDown: 1}, instances: 3, resources: {cpus: 1}, command: work}}
  - {at: 2m, return: new}
  - {at: 5m, drain: old}
# expect times * RUNNING on=new = 5m 5m 5m
# survives failovers
