# The service seeks other room for the reservation, which then ceases to need its own. From 5m the other task could be evicted.
kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}, {name: spare, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a, capacity: 100%, minRunTime: 5m}]}}
  - {at: 0s, apply: {kind: service, job: a/prod/web, queue: a, resources: {cpus: 6}, command: serve}}
  - {at: 1s, apply: {kind: batch, job: a/dev/work, queue: a, priority: -1, resources: {cpus: 8}, command: work}}
  - {at: 2s, apply: &booked {kind: reservation, name: class, role: b, resources: {cpus: 4}, constraints: [{attribute: node, in: [n1]}], start: 8m, duration: 1h}}
  - {at: 1m, cordon: n1}
  - {at: 2m, apply: {<<: *booked, constraints: [{attribute: node, in: [spare]}]}}
# expect count a/*/* PREEMPTING = 0
# expect always a/prod/web RUNNING on=n1 from=1s = 1
