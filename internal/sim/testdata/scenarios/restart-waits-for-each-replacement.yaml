kind: scenario
until: 1h
nodes: [{name: n, count: 3, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 3, command: work}}
  - {at: 0s, apply: {kind: service, job: s/p/young, instances: 3, command: work}}
  - {at: 0s, apply: {kind: service, job: s/p/hasty, instances: 3, availability: {upFor: 0s}, command: work}}
  - {at: 1s, restart: s/p/young}
  - {at: 100s, restart: s/p/web}
  - {at: 100s, restart: s/p/hasty}
# expect times s/p/web RESTARTING = 100s 110s 120s
# expect times s/p/young RESTARTING = 1s 11s 21s
# expect times s/p/hasty RESTARTING = 100s 100s 100s
# survives failovers
