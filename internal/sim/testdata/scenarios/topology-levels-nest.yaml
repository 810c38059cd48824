kind: scenario
# Both zones have a rack 1. Only the second zone holds the gang in two racks.
until: 1m
nodes:
  - {name: e1-, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: east, rack: "1"}}
  - {name: e2-, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: east, rack: "2"}}
  - {name: e3-, count: 2, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: east, rack: "3"}}
  - {name: w1-, count: 4, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: west, rack: "1"}}
  - {name: w2-, count: 3, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: west, rack: "2"}}
  - {name: w3-, count: 1, resources: {cpus: 4, mem: 16GiB}, attributes: {zone: west, rack: "3"}}
events:
  - {at: 1s, apply: {kind: batch, job: ann/dev/x, gang: true, instances: 5, resources: {cpus: 4}, topology: {require: zone, prefer: rack}, command: work}}
  - {at: 2s, apply: {kind: batch, job: ann/dev/y, gang: true, instances: 3, resources: {cpus: 4}, topology: {prefer: [zone, rack]}, command: work}}
# expect count ann/dev/x ASSIGNED on=w1-* = 4
# expect count ann/dev/x ASSIGNED on=w3-* = 1
# expect count ann/dev/y ASSIGNED on=w2-* = 3
