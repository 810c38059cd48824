kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/flaky, resources: {cpus: 1}, maxFailures: 6, command: work}, runsFor: 1s, exits: 1}
# expect count ann/dev/flaky FAILED on=n1 = 2
# expect count ann/dev/flaky FAILED on=n2 = 2
# expect count ann/dev/flaky FAILED on=n3 = 2
# survives failovers
