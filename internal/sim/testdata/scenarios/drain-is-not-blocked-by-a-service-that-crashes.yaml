# After Kubernetes 72320. No instance of a service stays up for long enough to count, and none
# could run elsewhere. The drain does not wait for an availability that never comes.
kind: scenario
until: 2h
nodes: [{name: n1, resources: {cpus: 4, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/crashes, instances: 2, command: v1, availability: {minUp: 1, upFor: 1m}}, runsFor: 20s, exits: 1}
  - {at: 0s, apply: {kind: service, job: s/p/hangs, instances: 2, command: v1, availability: {minUp: 1}}, startsIn: never}
  - {at: 30s, drain: n1}
# expect always s/p/* PLACED from=6m = 0
# survives failovers
