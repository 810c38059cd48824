kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 20, mem: 64GiB}}]
events:
  - at: 0s
    apply:
      kind: queues
      queues:
        - {name: factor, capacity: 10%, userLimitFactor: 2}
        - {name: counted, capacity: 90%, maxJobs: 2, maxRunningJobs: 1}
  - {at: 0s, apply: {kind: batch, job: ann/dev/x, queue: factor, instances: 10, resources: {cpus: 1}, command: work}}
  - {at: 1s, apply: {kind: batch, job: bob/dev/first, queue: counted, instances: 2, command: work}, runsFor: 1m}
  - {at: 2s, apply: {kind: batch, job: bob/dev/second, queue: counted, command: work}}
  - {at: 3s, apply: {kind: batch, job: bob/dev/third, queue: counted, command: work}}
# expect count ann/dev/x RUNNING = 4
# expect times bob/dev/first RUNNING = 1s 1s
# expect times bob/dev/second RUNNING = 61s
# expect refused 3s counted
