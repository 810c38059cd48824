# The task waits for room elsewhere when its job drops its availability. It then stays until the job states one again.
kind: scenario
until: 10m
nodes: [{name: n1, resources: {cpus: 4, mem: 8GiB}}, {name: n2, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, cordon: n2}
  - {at: 0s, apply: &movable {kind: batch, job: a/dev/work, resources: {cpus: 3}, command: work, availability: {maxDown: 1}}}
  - {at: 1m, drain: n1}
  - {at: 2m, apply: {kind: batch, job: a/dev/work, resources: {cpus: 3}, command: work}}
  - {at: 3m, return: n2}
  - {at: 5m, apply: *movable}
# expect always a/dev/work RUNNING on=n1 from=1s to=299s = 1
# expect at 10m a/dev/work RUNNING on=n2 = 1
