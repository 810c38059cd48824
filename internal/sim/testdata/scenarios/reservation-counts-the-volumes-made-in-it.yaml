# survives failovers
# Ann's volume uses up what she has booked, and leaves bob's disk and the shared disk alone.
kind: scenario
until: 3h
nodes: [{name: n, resources: {cpus: 8, mem: 16GiB, disk: 100GiB}}]
events:
  - {at: 0s, apply: {kind: reservation, name: a, role: ann, resources: {cpus: 2, disk: 40GiB}, start: now, duration: 1h}}
  - {at: 0s, apply: {kind: reservation, name: b, role: bob, resources: {cpus: 2, disk: 40GiB}, start: now, duration: 1h}}
  - {at: 1m, apply: {kind: batch, job: cy/dev/shared, resources: {cpus: 1, disk: 20GiB}, command: work}}
  - {at: 2m, apply: {kind: batch, job: ann/dev/first, reservation: a, resources: {cpus: 1}, volumes: [{name: data, size: 40GiB}], command: work}, runsFor: 1m}
  - {at: 5m, apply: {kind: batch, job: bob/dev/own, reservation: b, resources: {cpus: 1, disk: 40GiB}, command: work}, runsFor: 5m}
  - {at: 20m, apply: {kind: batch, job: ann/dev/second, reservation: a, resources: {cpus: 1}, volumes: [{name: data, size: 10GiB}], command: work}}
# expect times ann/dev/first RUNNING = 2m
# expect times bob/dev/own RUNNING = 5m
# expect times ann/dev/second RUNNING = 1h
# expect count * PREEMPTING = 0
