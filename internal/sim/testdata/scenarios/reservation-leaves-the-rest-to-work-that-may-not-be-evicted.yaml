kind: scenario
# Work that can be evicted in time keeps no other out, and goes no sooner than its checkpoint needs.
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: demo, role: ann, resources: {cpus: 4}, start: 1h, duration: 1h}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/long, instances: 3, resources: {cpus: 2}, checkpoint: {before: 3m}, killGrace: 1m, command: work}}
  - {at: 1m, apply: {kind: batch, job: bob/dev/once, rerun: false, resources: {cpus: 2}, command: work}}
# expect times bob/dev/once ASSIGNED = 1m
# expect times * PREEMPTING = 56m 56m
# expect count bob/dev/once PREEMPTING = 0
# survives failovers
