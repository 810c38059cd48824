kind: scenario
until: 1m
nodes:
  - {name: a, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: a}}
  - {name: b, count: 5, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: b}}
  - {name: c, count: 8, resources: {cpus: 4, mem: 16GiB}, attributes: {rack: c}}
events:
  - {at: 1s, apply: {kind: batch, job: ann/dev/four, gang: true, instances: 4, resources: {cpus: 4}, topology: {require: rack}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/nine, gang: true, instances: 9, resources: {cpus: 4}, topology: {require: rack}, command: work}}
  - {at: 3s, apply: {kind: batch, job: ann/dev/spills, gang: true, instances: 9, resources: {cpus: 4}, topology: {prefer: rack}, command: work}}
  - {at: 4s, apply: {kind: batch, job: ann/dev/loose, instances: 2, topology: {require: rack}, command: work}}
# expect count ann/dev/four ASSIGNED on=b* = 4
# expect impossible ann/dev/nine
# expect count ann/dev/spills ASSIGNED on=c* = 8
# expect count ann/dev/spills ASSIGNED on=b* = 1
# expect refused 4s gang: true
# survives failovers
