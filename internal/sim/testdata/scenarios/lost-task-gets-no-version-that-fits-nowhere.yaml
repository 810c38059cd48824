kind: scenario
until: 20m
nodes: [{name: n, count: 3, resources: {cpus: 4, mem: 64GiB}}]
events:
  - {at: 0s, apply: &web {kind: service, job: s/p/web, instances: 2, resources: {cpus: 1}, command: work}}
  - {at: 100s, apply: {<<: *web, resources: {cpus: 40}}}
  - {at: 120s, nodeCrash: n1}
# expect always s/p/web RUNNING from=200s = 2
