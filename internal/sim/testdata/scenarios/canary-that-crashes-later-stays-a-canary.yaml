# After Nomad 6936. A canary passes its watch, and then crashes again and again. Its
# replacements are canaries too, and no other instance is touched.
kind: scenario
until: 1h
nodes: [{name: n, count: 2, resources: {cpus: 4, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 3, command: v1}}
  - {at: 5m, apply: {kind: service, job: s/p/web, instances: 3, command: v2, update: {instances: 0}}, runsFor: 10m, exits: 1}
# expect count s/p/web/0 FAILED = 5
# expect count s/p/web/[12] ENDED = 0
