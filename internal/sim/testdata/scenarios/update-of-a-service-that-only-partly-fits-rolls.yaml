# After Nomad 2170. Five of ten instances fit. The next version asks for three, and still
# replaces them one at a time: the five that never ran are no reason to stall or to hurry.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 5, mem: 16GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 10, command: v1, resources: {cpus: 1}}}
  - {at: 10m, apply: {kind: service, job: s/p/web, instances: 3, command: v2, resources: {cpus: 1}}, startsIn: 30s}
# expect update s/p/web ROLLED_FORWARD
# expect always s/p/web RUNNING = 2..5
# expect instants s/p/web RUNNING from=10m = 3
# expect at 1h s/p/web ACTIVE = 3
# survives failovers
