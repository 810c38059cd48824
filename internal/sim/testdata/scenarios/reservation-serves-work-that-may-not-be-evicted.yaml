kind: scenario
# A later reservation of the same room keeps no job out of its own, whatever that job was promised.
until: 4h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: first, role: ann, resources: {cpus: 8}, start: 1h, duration: 1h}}
  - {at: 0s, apply: {kind: reservation, name: next, role: bob, resources: {cpus: 8}, start: 3h, duration: 1h}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/once, reservation: first, rerun: false, resources: {cpus: 8}, command: work}}
  - {at: 0s, apply: {kind: batch, job: bob/dev/once, reservation: next, rerun: false, resources: {cpus: 8}, command: work}}
# expect times ann/dev/once ASSIGNED = 1h
# expect times bob/dev/once ASSIGNED = 3h
# survives failovers
