# After Nomad 8350 and 20011. A job that retries for ever is told to give up after three
# failures, and has had more. It ends with its next one, without being killed and submitted again.
kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: a/d/loop, command: work, maxFailures: -1}, runsFor: 10m, exits: 1}
  - {at: 45m, apply: {kind: batch, job: a/d/loop, command: work, maxFailures: 3}, runsFor: 10m, exits: 1}
# expect last a/d/loop FAILED = 50m
# expect at 51m a/d/loop ACTIVE = 0
# survives failovers
