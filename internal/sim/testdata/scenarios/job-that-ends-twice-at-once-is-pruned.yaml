kind: scenario
until: 200h
nodes: [{name: n, count: 1, resources: {cpus: 8, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      - {kind: batch, job: a/dev/p1, command: work}
      - {kind: batch, job: a/dev/p2, command: work}
      - {kind: batch, job: a/dev/p3, command: work}
      - {kind: batch, job: a/dev/last, command: work, after: [a/dev/p1, a/dev/p2, a/dev/p3]}
    runsFor: 10s
    exits: 1
  - {at: 1m, restart: a/dev/p1}
  - {at: 1m, restart: a/dev/p2}
# expect always a/dev/last RUNNING = 0
