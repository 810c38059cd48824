kind: scenario
until: 48h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB, gpus: 1}}]
events:
  - {at: 0s, apply: {kind: batch, job: r/d/stuck, resources: {gpus: 1}, maxFailures: 2, image: "registry.example/hangs:1"}, startsIn: never}
  - {at: 0s, apply: {kind: batch, job: r/d/slow, image: "registry.example/large:1"}, fetchesFor: 3h, runsFor: 1m}
  - {at: 10s, apply: {kind: batch, job: o/d/sound, resources: {gpus: 1}, command: work}, runsFor: 10m}
  - {at: 100m, failover: 0s}
# expect count r/d/stuck FAILED reason=timed-out = 2
# expect count r/d/stuck ASSIGNED = 2
# expect first o/d/sound FINISHED = ..71m
# expect times r/d/slow ENDED = 181m
