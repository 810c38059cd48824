kind: scenario
until: 1h
nodes:
  - {name: a, resources: {cpus: 8, mem: 64GiB}, attributes: {disk: ssd}}
  - {name: b, resources: {cpus: 8, mem: 64GiB}, attributes: {disk: ssd}}
events:
  - {at: 0s, maintenance: b}
  - {at: 0s, apply: {kind: service, job: s/p/db, instances: 2, constraints: {attribute: disk, in: ssd}, command: work}}
  - {at: 0s, apply: {kind: service, job: s/p/any, command: work}}
  - {at: 0s, apply: {kind: batch, job: r/d/j, constraints: {attribute: disk, in: ssd}, command: work}, runsFor: 30m}
  - {at: 5m, nodeUp: a, attributes: {disk: hdd}}
# expect times s/p/db RESTARTING reason=misplaced = 300s 310s
# expect at 1h s/p/db RUNNING on=b = 2
# expect count s/p/any ASSIGNED = 1
# expect times r/d/j FINISHED on=a = 30m
# survives failovers
