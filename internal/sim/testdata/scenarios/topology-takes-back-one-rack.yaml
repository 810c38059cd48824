kind: scenario
# The youngest borrowers are spread over all racks, and rack b has one node idle.
until: 10m
nodes:
  - {name: a, count: 3, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: a}}
  - {name: b, count: 3, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: b}}
  - {name: c, count: 3, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: c}}
events:
  - at: 0s
    apply: {kind: queues, queues: [{name: x, capacity: 50%}, {name: y, capacity: 50%}]}
  - {at: 1s, apply: {kind: batch, job: bob/dev/old, queue: y, instances: 20, resources: {cpus: 1}, constraints: [{attribute: node, in: [a1, a2, b1, c1, c2]}], command: work}}
  - {at: 9s, apply: {kind: batch, job: bob/dev/young, queue: y, instances: 12, resources: {cpus: 1}, constraints: [{attribute: node, in: [a3, b2, c3]}], command: work}}
  - {at: 1m, apply: {kind: batch, job: ann/dev/gang, queue: x, gang: true, instances: 3, resources: {cpus: 4}, topology: {require: rack}, command: work}}
# expect count ann/dev/gang ASSIGNED on=b* to=1m = 3
# expect count bob/* PREEMPTING on=b* = 8
# expect count bob/* PREEMPTING = 8
# survives failovers
