kind: scenario
until: 1m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      - {kind: batch, job: ann/dev/a, after: [ann/dev/b], command: work}
      - {kind: batch, job: ann/dev/b, after: [ann/dev/a], command: work}
# expect refused 0s ann/dev/a
# expect count * ACTIVE = 0
