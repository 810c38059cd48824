kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/ray, gang: true, command: work, groups: [{name: head, leads: true}, {name: worker, instances: 2}]}, runsFor: [1m, 1d, 1d]}
  # A worker's failure does not decide the outcome, and the head's does.
  - {at: 0s, apply: {kind: batch, job: ml/dev/dask, command: work, groups: [{name: head, leads: true}, {name: worker, instances: 2}]}, runsFor: [2m, 1s, 1d], exits: [0, 1, 0]}
  - {at: 0s, apply: {kind: batch, job: ml/dev/broken, command: work, groups: [{name: head, leads: true}, {name: worker}]}, runsFor: [3m, 1d], exits: [1, 0]}
  - {at: 0s, apply: {kind: batch, job: ml/dev/next, after: [ml/dev/ray, ml/dev/dask, {job: ml/dev/broken, when: failure}], command: work}}
# expect times ml/dev/ray KILLED reason=leader-ended = 1m 1m
# expect times ml/dev/dask KILLED reason=leader-ended = 2m
# expect times ml/dev/broken KILLED reason=leader-ended = 3m
# expect times ml/dev/next RUNNING = 3m
