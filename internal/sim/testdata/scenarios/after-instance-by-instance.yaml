# Instance 2 fails, and is given more memory while instance 3 still runs. Instance 4 has no counterpart.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/a, instances: 4, command: work}, runsFor: [2m, 1m, 3m, 10m], exits: [0, 0, 1, 0]}
  - {at: 0s, apply: {kind: batch, job: ml/dev/b, instances: 5, after: [{job: ml/dev/a, when: instance}], command: work}, runsFor: 1s}
  - {at: 90s, failover: 1s}
  - {at: 5m, apply: {kind: batch, job: ml/dev/a, instances: 4, resources: {mem: 1GiB}, command: work}, runsFor: 1m}
# expect times ml/dev/b/1 RUNNING = 1m
# expect times ml/dev/b/0 RUNNING = 2m
# expect times ml/dev/b/2 KILLED reason=dependency = 3m
# expect times ml/dev/b/2 RUNNING = 6m
# expect times ml/dev/b/3 RUNNING = 10m
# expect times ml/dev/b/4 RUNNING = 10m
