kind: scenario
until: 2h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/crash, command: serve}, runsFor: 1s, exits: 1}
# expect times ann/dev/crash RUNNING to=3s = 0s 1s 3s
# expect count ann/dev/crash RUNNING from=1h = 11..13
