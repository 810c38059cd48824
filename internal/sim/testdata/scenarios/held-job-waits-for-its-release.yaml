kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 2, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/a, instances: 3, hold: true, command: work}, runsFor: 10s}
  - {at: 1m, release: ml/dev/a, instances: 1}
  - {at: 80s, snapshot: true}
  - {at: 90s, failover: 1s}
  - {at: 2m, release: ml/dev/a}
  # What runs goes on, and what is in line leaves it. An instance that is added is held too.
  - {at: 10m, apply: {kind: batch, job: ml/dev/b, instances: 2, resources: {cpus: 2}, command: work}, runsFor: 1m}
  - {at: 610s, hold: ml/dev/b}
  - {at: 620s, scale: ml/dev/b, to: 3}
  - {at: 20m, release: ml/dev/b}
  - {at: 30m, hold: ml/dev/b}
# expect times ml/dev/a RUNNING = 1m 2m 2m
# expect first ml/dev/a/1 RUNNING = 1m
# expect times ml/dev/b RUNNING = 10m 20m 21m
# expect at 15m ml/dev/b THROTTLED reason=held = 2
# expect refused 30m has ended
