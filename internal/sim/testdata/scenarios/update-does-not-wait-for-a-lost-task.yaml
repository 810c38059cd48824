# After Marathon 4039. The node of a service's only task dies just as an update tells the task
# to stop. The new version starts on the other node once the old task's lease has run out.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 2, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/db, command: v1, resources: {cpus: 2}, atMostOnce: true}, stopsIn: 20s}
  - {at: 10m, apply: {kind: service, job: s/p/db, command: v2, resources: {cpus: 2}, atMostOnce: true}}
  - {at: 605s, nodeCrash: n1}
# expect update s/p/db ROLLED_FORWARD
# expect times s/p/db RUNNING on=n2 = 11m..13m
