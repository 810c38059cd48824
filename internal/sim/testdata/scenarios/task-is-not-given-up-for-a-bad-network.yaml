kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: r/p/web, command: work}}
  - {at: 10m, nodeDown: n}
  - {at: 15m, nodeUp: n}
  - {at: 20m, nodeDown: n}
  - {at: 25m, nodeUp: n}
  - {at: 30m, nodeDown: n}
  - {at: 35m, nodeUp: n}
  - {at: 40m, nodeDown: n}
  - {at: 45m, nodeUp: n}
  - {at: 50m, nodeDown: n}
  - {at: 55m, nodeUp: n}
  - {at: 60m, nodeDown: n}
  - {at: 65m, nodeUp: n}
# expect count r/p/web LOST = 6
# expect at 2h r/p/web RUNNING = 1
