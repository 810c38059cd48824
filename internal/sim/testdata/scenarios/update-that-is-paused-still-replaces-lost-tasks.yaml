# After Nomad 16644. A node is lost while an update is paused, and there is no room. When room
# comes, the lost instance gets the version that it had: the new one would crash by the end.
kind: scenario
until: 2h
nodes: [{name: n, count: 3, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, drain: n3}
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 2, command: v1, resources: {cpus: 1}}}
  - {at: 5m, apply: {kind: service, job: s/p/web, instances: 2, command: v2, resources: {cpus: 1}, update: {batch: [1], pauseAfterBatch: true}}, runsFor: 1h, exits: 1}
  - {at: 10m, nodeCrash: n2}
  - {at: 30m, return: n3}
# expect update s/p/web ROLL_FORWARD_PAUSED
# expect times s/p/web/1 RUNNING on=n3 = 30m
# expect count s/p/web/1 FAILED = 0
