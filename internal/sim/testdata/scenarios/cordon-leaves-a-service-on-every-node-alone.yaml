# Such a service belongs to its node, so it is updated there too. This one also comes after a job.
kind: scenario
until: 2h
nodes: [{name: a, resources: {cpus: 4, mem: 8GiB}}, {name: b, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: ops/prod/prepare, command: work}, runsFor: 1m}
  - {at: 0s, apply: {kind: service, job: ops/prod/shipper, everyNode: true, after: [ops/prod/prepare], command: one}}
  - {at: 5m, cordon: a}
  - {at: 10m, apply: {kind: service, job: ops/prod/shipper, everyNode: true, after: [ops/prod/prepare], command: two}}
  - {at: 1h, return: a}
# expect first ops/prod/shipper RUNNING = 1m
# expect count ops/prod/shipper RUNNING on=a to=59m = 2
# expect at 90m ops/prod/shipper RUNNING = 2
# expect update ops/prod/shipper ROLLED_FORWARD
