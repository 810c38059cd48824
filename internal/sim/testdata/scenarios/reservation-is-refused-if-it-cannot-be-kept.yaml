kind: scenario
until: 3h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 1s, apply: {kind: reservation, name: huge, role: ann, instances: 3, resources: {cpus: 6}, start: 1h, duration: 1h}}
  - {at: 2s, apply: {kind: reservation, name: first, role: ann, instances: 2, resources: {cpus: 6}, start: 2026-01-01T01:00:00Z, duration: 30m}}
  - {at: 3s, apply: {kind: reservation, name: next, role: bob, instances: 2, resources: {cpus: 6}, start: 2026-01-01T01:30:00Z, duration: 30m}}
  - {at: 4s, apply: {kind: reservation, name: beside, role: cat, instances: 2, resources: {cpus: 2}, start: 1h, duration: 50m}}
  - {at: 5s, apply: {kind: reservation, name: clash, role: cat, resources: {cpus: 1}, start: 80m, duration: 1h}}
  - {at: 6s, apply: {kind: batch, job: bob/dev/theirs, reservation: first, command: work}}
  - {at: 7s, apply: {kind: batch, job: bob/dev/typo, reservation: nxet, command: work}}
  - {at: 8s, apply: {kind: batch, job: bob/dev/large, reservation: next, resources: {cpus: 7}, command: work}}
  - {at: 2h, apply: {kind: batch, job: bob/dev/once, rerun: false, instances: 2, resources: {cpus: 8}, timeLimit: 2h, command: work}}
  - {at: 121m, apply: {kind: reservation, name: late, role: cat, resources: {cpus: 1}, start: 10m, duration: 1h}}
# expect refused 1s room for 2 of its 3 instances
# expect refused 5s beside reservation beside and first and next
# expect refused 6s is for ann
# expect refused 7s no reservation "nxet"
# expect refused 8s at most 6 on one node
# expect refused 121m may not be evicted, such as bob/dev/once
