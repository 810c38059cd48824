kind: scenario
until: 30m
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 2}}]
events:
  - {at: 0s, apply: {kind: batch, job: ann/dev/stubborn, resources: {gpus: 2}, command: work}, stopsIn: 10m}
  - {at: 1m, kill: ann/dev/stubborn}
  - {at: 2m, apply: {kind: batch, job: bob/dev/next, resources: {gpus: 2}, command: work}}
# expect times bob/dev/next RUNNING = 11m
# survives failovers
