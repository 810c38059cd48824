# Bob's task runs in the cpus that are reserved for him, though older room is kept there for his service.
# So queue b runs only its guarantee of 2 shared cpus until the service is back.
kind: scenario
until: 10m
nodes:
  - {name: n, resources: {cpus: 2, "cpus(bob)": 2, mem: 8GiB}}
  - {name: m, resources: {cpus: 2, mem: 8GiB}}
events:
  - {at: 0s, apply: {kind: queues, queues: [{name: a}, {name: b}]}}
  - {at: 1s, apply: {kind: batch, job: cy/dev/x, queue: b, resources: {cpus: 2}, constraints: [{attribute: node, in: [m]}], command: work}}
  - {at: 1s, apply: {kind: service, job: bob/prod/web, queue: b, resources: {cpus: 2}, killGrace: 5m, command: serve}, stopsIn: 4m}
  - {at: 1m, restart: bob/prod/web}
  - {at: 2m, apply: {kind: batch, job: bob/dev/y, queue: b, resources: {cpus: 2}, command: work}}
  - {at: 3m, apply: {kind: batch, job: ann/dev/z, queue: a, resources: {cpus: 2}, constraints: [{attribute: node, in: [m]}], command: work}}
# expect count cy/dev/x PREEMPTING to=4m = 0
