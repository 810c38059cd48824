# One instance of a run that has only waited is killed. The other still keeps its place.
kind: scenario
until: 25m
nodes: [{name: n, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 1s, apply: {kind: cron, job: a/d/big, instances: 2, schedule: "*/10 * * * *", onOverlap: kill, resources: {cpus: 2}, command: work}}
  - {at: 15m, kill: a/d/big, instances: 0}
# expect count a/d/big KILLED reason=overlap = 0
# expect at 25m a/d/big/1 PENDING = 1
