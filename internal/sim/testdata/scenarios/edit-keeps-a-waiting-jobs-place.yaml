kind: scenario
until: 4h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, ordering: fifo}]}}
  - {at: 1s, apply: {kind: batch, job: busy/d/j, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 10s, apply: &early {kind: batch, job: early/d/j, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 20s, apply: {kind: batch, job: late/d/j, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 30s, apply: {<<: *early, env: {V: 2}}, runsFor: 1m}
# expect times early/d/j ASSIGNED|FINISHED = 3601s 3661s
# expect count early/d/j PENDING = 1
# survives failovers
