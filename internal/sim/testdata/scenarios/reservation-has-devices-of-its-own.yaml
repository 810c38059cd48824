kind: scenario
# Halves of GPUs lie on every device. Two whole devices are cleared, and no others.
until: 2h
nodes: [{name: n, resources: {cpus: 16, mem: 16GiB, gpus: 4}}]
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/shares, instances: 4, resources: {gpus: 0.6}, command: work}}
  - {at: 1s, apply: {kind: reservation, name: train, role: ann, resources: {gpus: 2}, start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 61m, apply: {kind: batch, job: cat/dev/small, priority: 1, instances: 4, resources: {gpus: 0.4}, command: work}}
  - {at: 70m, apply: {kind: batch, job: ann/dev/train, reservation: train, resources: {gpus: 2}, command: work}}
# expect count bob/dev/shares PREEMPTING = 2
# expect count cat/dev/small ASSIGNED to=119m = 2
# expect times ann/dev/train ASSIGNED = 70m
