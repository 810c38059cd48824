kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 4, mem: 8GiB}}]
events:
  - {at: 0s, apply: {kind: service, job: ann/dev/frozen, instances: 2, availability: {minUp: 2}, command: work}}
  - {at: 1s, apply: {kind: batch, job: ann/dev/misnamed, resources: {memory: 1GiB}, command: work}}
  - {at: 2s, apply: {kind: quota, role: ann, quota: {cpus: 1e18}}}
  - {at: 3s, apply: {kind: batch, job: ann/dev/x, command: work}}
# expect refused 0s allows no eviction
# expect refused 1s mem
# expect refused 2s large
# expect count * RUNNING = 1
