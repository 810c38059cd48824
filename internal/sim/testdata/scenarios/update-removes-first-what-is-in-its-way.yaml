kind: scenario
until: 1h
nodes:
  - {name: a, count: 3, resources: {cpus: 4, mem: 64GiB}, attributes: {for: larger}}
  - {name: b, count: 3, resources: {cpus: 2, mem: 64GiB}, attributes: {for: limited}}
  - {name: c, count: 2, resources: {cpus: 4, mem: 64GiB}, attributes: {for: surging}}
events:
  - {at: 0s, apply: &larger {kind: service, job: s/p/larger, instances: 6, resources: {cpus: 2}, command: work, constraints: {attribute: for, in: larger}}}
  - {at: 0s, apply: &surging {kind: service, job: s/p/surging, instances: 8, resources: {cpus: 1}, command: work, constraints: {attribute: for, in: surging}}}
  - {at: 0s, maintenance: [b2, b3]}
  - {at: 0s, apply: &limited {kind: service, job: s/p/limited, instances: 2, resources: {cpus: 1}, command: work, constraints: {attribute: for, in: limited}}}
  - {at: 1s, scale: s/p/limited, to: 6}
  - {at: 2s, return: [b2, b3]}
  - {at: 10s, apply: {kind: batch, job: b/d/backlog, instances: 9, resources: {cpus: 2}, command: work, constraints: {attribute: for, in: larger}}}
  - {at: 100s, apply: {<<: *larger, instances: 3, resources: {cpus: 4}}, stopsIn: 5s}
  - {at: 100s, apply: {<<: *limited, instances: 3, constraints: [{attribute: for, in: limited}, {attribute: host, limit: 1}]}}
  - {at: 100s, apply: {<<: *surging, instances: 2, resources: {cpus: 2}, availability: {maxDown: 0}}}
# expect update s/p/larger ROLLED_FORWARD
# expect update s/p/limited ROLLED_FORWARD
# expect update s/p/surging ROLLED_FORWARD
# expect always s/p/larger RUNNING = 2..
# expect always s/p/surging/[01] RUNNING = 2..
# expect at 1h s/p/limited RUNNING on=b1 = 1
# expect at 1h s/p/limited RUNNING = 3
# expect count b/d/backlog ASSIGNED = 0
# survives failovers
