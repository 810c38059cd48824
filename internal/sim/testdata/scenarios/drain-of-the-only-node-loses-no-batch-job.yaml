# After Nomad 17563 and 3691. A drain's timeout stops batch work that has nowhere to go.
# It has neither succeeded nor failed, and runs when the node is back.
kind: scenario
until: 3h
nodes: [{name: n1, resources: {cpus: 2, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/d/sum, instances: 2, command: work}, runsFor: 1h}
  - {at: 0s, apply: {kind: batch, job: a/d/report, after: [a/d/sum], command: work}, runsFor: 1m}
  - {at: 10m, drain: n1, timeout: 5m}
  - {at: 1h, return: n1}
# expect at 20m a/d/sum PENDING = 2
# expect times a/d/sum FINISHED = 2h 2h
# expect times a/d/report RUNNING = 2h
# survives failovers
