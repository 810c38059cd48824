kind: scenario
# The room is lent until it is needed, and only work that outstays is evicted: no more than
# is in the way, and no earlier than its kill grace needs. Afterwards it gets the room back.
until: 4h
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: course, role: ann, instances: 3, resources: {cpus: 4}, start: 2026-01-01T01:00:00Z, duration: 1h}}
  - {at: 0s, apply: {kind: batch, job: ann/dev/class, reservation: course, gang: true, instances: 6, resources: {cpus: 2}, command: work}, runsFor: 10m}
  - {at: 0s, apply: {kind: batch, job: bob/dev/short, instances: 4, resources: {cpus: 1}, timeLimit: 1h, command: work}, runsFor: 1h}
  - {at: 1s, apply: {kind: batch, job: bob/dev/long, instances: 12, resources: {cpus: 1}, killGrace: 2m, command: work}, stopsIn: 2m}
# expect at 1s bob/* RUNNING = 16
# expect count bob/dev/short FINISHED = 4
# expect instants bob/dev/long PREEMPTING = 1
# expect first bob/dev/long PREEMPTING message=course = 58m
# expect first ann/dev/class RUNNING = 1h
# expect count ann/dev/class FINISHED = 6
# expect always bob/dev/long RUNNING from=1h to=119m = 4
# expect at 2h bob/dev/long RUNNING = 12
# survives failovers
