# After Marathon 754. Two new tasks may run beside the old ones, and there is room for one.
# The update goes one at a time, and does not wait for room for both.
kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 1, mem: 4GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, instances: 2, command: v1, resources: {cpus: 0.3}, availability: {maxDown: 0, surge: 2}}}
  - {at: 10m, apply: {kind: service, job: s/p/web, instances: 2, command: v2, resources: {cpus: 0.3}, availability: {maxDown: 0, surge: 2}}, startsIn: 30s}
# expect update s/p/web ROLLED_FORWARD
# expect always s/p/web RUNNING = 2..3
# expect count s/p/web RESTARTING = 2
# survives failovers
