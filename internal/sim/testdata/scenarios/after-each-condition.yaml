kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 16, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ml/dev/good, instances: 2, hold: true, command: work}, runsFor: [1m, 3m]}
  - {at: 0s, apply: {kind: batch, job: ml/dev/bad, command: work}, runsFor: 2m, exits: 1}
  - {at: 0s, apply: {kind: batch, job: ml/dev/killed, command: work}, stopsIn: 20s}
  - at: 0s
    runsFor: 1s
    apply:
      - {kind: batch, job: ml/dev/clean, after: [{job: ml/dev/bad, when: failure}], command: work}
      - {kind: batch, job: ml/dev/sweep-up, after: [{job: ml/dev/killed, when: failure}], command: work}
      - {kind: batch, job: ml/dev/needless, after: [{job: ml/dev/good, when: failure}], command: work}
      - {kind: batch, job: ml/dev/report, after: [{job: ml/dev/good, when: either}, {job: ml/dev/bad, when: either}], command: work}
      - {kind: batch, job: ml/dev/monitor, after: [{job: ml/dev/good, when: start}], command: work}
      - {kind: batch, job: ml/dev/first, after: [{job: ml/dev/good, instances: 0}], command: work}
  - {at: 10s, release: ml/dev/good}
  - {at: 30s, failover: 1s}
  - {at: 5m, kill: ml/dev/killed}
# expect times ml/dev/monitor RUNNING = 10s
# expect times ml/dev/first RUNNING = 70s
# expect times ml/dev/clean RUNNING = 2m
# expect times ml/dev/report RUNNING = 190s
# expect times ml/dev/sweep-up RUNNING = 320s
# expect count ml/dev/needless RUNNING = 0
# expect times ml/dev/needless KILLED message=SUCCEEDED = 190s
