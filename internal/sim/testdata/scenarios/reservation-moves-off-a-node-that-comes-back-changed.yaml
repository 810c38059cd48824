kind: scenario
# Node a keeps enough GPUs but not those that were booked, b leaves the rack, and c has room for only one of two.
until: 2h
nodes:
  - {name: a, resources: {cpus: 4, mem: 16GiB, gpus: 2}}
  - {name: b, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: x}}
  - {name: c, resources: {cpus: 8, mem: 16GiB}}
  - {name: spare, resources: {cpus: 8, mem: 16GiB}, attributes: {rack: x}}
events:
  - {at: 0s, cordon: spare}
  - {at: 0s, apply: {kind: batch, job: bob/dev/busy, resources: {gpus: 1}, command: work}, runsFor: 5m}
  - {at: 1s, apply: {kind: reservation, name: gpu, role: ann, resources: {gpus: 1}, start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 1s, apply: {kind: reservation, name: rack, role: ann, resources: {cpus: 4}, constraints: [{attribute: rack, in: x}], start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 1s, apply: {kind: reservation, name: one, role: ann, resources: {cpus: 4}, nodes: [c, spare], start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 1s, apply: {kind: reservation, name: two, role: ann, resources: {cpus: 4}, nodes: [c, spare], start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/gpu, reservation: gpu, resources: {gpus: 1}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/rack, reservation: rack, resources: {cpus: 4}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/one, reservation: one, resources: {cpus: 4}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/two, reservation: two, resources: {cpus: 4}, command: work}}
  - {at: 9m, return: spare}
  - {at: 10m, nodeUp: a, resources: {cpus: 4, mem: 16GiB, gpus: 1}}
  - {at: 10m, nodeUp: b, attributes: {rack: y}}
  - {at: 10m, nodeUp: c, resources: {cpus: 4, mem: 16GiB}}
# expect times ann/* ASSIGNED = 1h 1h 1h 1h
# expect count ann/dev/rack ASSIGNED on=spare = 1
