kind: scenario
until: 30m
nodes: [{name: n, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/first, resources: {cpus: 3}, command: work}, runsFor: 5m}
  # A worker would fit at once, and the head only later. The head fails once, and takes the workers with it.
  - at: 1s
    apply: {kind: batch, job: ml/dev/ray, maxFailures: 2, resources: {cpus: 1}, command: work, groups: [{name: worker, instances: 2}, {name: head, leads: true, resources: {cpus: 2}}]}
    runsFor: [1d, 1d, 2m]
    exits: [0, 0, 1]
# expect at 4m ml/dev/ray THROTTLED = 2
# expect at 4m ml/dev/ray PLACED = 0
# expect at 6m ml/dev/ray RUNNING = 3
# expect times ml/dev/ray KILLED reason=leader = 7m 7m
# expect at 8m ml/dev/ray RUNNING = 3
# expect times ml/dev/ray KILLED reason=leader-ended = 9m 9m
