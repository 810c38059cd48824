# Queue d takes back cpus that are kept for a crashed service, and b would take back d's memory
# in the same instant. Kept room goes as a running task would: only to work that does start.
kind: scenario
until: 1m
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: b, capacity: 75%}, {name: d, capacity: 25%}]}}
  - {at: 0s, apply: {kind: batch, job: cy/dev/steady, queue: b, resources: {cpus: 2, mem: 512MiB}, command: work}, runsFor: 1h}
  - {at: 1s, apply: {kind: service, job: cy/dev/crashes, queue: b, tier: preemptible, resources: {cpus: 2, mem: 512MiB}, command: work}, runsFor: 5s, exits: 1}
  - {at: 2s, apply: {kind: queues, queues: [{name: b, capacity: 100%}, {name: d, capacity: 0%}]}}
  - {at: 3s, apply: {kind: batch, job: ann/dev/owner, queue: d, resources: {cpus: 1, mem: 6GiB}, command: work}, runsFor: 1h}
  - {at: 3s, apply: {kind: batch, job: bob/dev/small, queue: b, instances: 2, resources: {cpus: 0.25, mem: 1GiB}, command: work}, runsFor: 1h}
  - {at: 50s, apply: {kind: queues, queues: [{name: b, capacity: 75%}, {name: d, capacity: 25%}]}}
# expect first ann/dev/owner RUNNING = 50s..51s
