kind: scenario
until: 10m
nodes: [{name: n, count: 2, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: &work {kind: batch, job: a/dev/work, instances: 2, resources: {cpus: 3}, command: work}}
  - {at: 1m, drain: n1}
  - {at: 2m, apply: {<<: *work, availability: {maxDown: 2}}}
# expect always a/dev/work RUNNING from=1s to=119s = 2
# expect at 10m a/dev/work RUNNING on=n2 = 2
