kind: scenario
until: 20m
nodes: [{name: n, count: 1, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 3, command: work}}
  - {at: 100s, drain: n1}
  - {at: 120s, nodeDown: n1}
  - {at: 140s, nodeUp: n1}
# expect always s/p/web RUNNING from=141s = 3
