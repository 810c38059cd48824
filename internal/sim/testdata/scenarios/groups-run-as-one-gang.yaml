kind: scenario
until: 1h
nodes:
  - {name: cpu, resources: {cpus: 4, mem: 64GiB}}
  - {name: gpu, count: 2, resources: {cpus: 4, mem: 64GiB, gpus: 1}}
events:
  - {at: 0s, apply: {kind: batch, job: r/d/busy, resources: {gpus: 1}, command: work}, runsFor: 10m}
  - at: 1s
    runsFor: 5m
    apply:
      kind: batch
      job: r/d/train
      gang: true
      resources: {cpus: 4}
      groups:
        - {name: head, command: lead}
        - {name: worker, instances: 2, resources: {gpus: 1}, command: work}
# expect times r/d/train ASSIGNED = 10m 10m 10m
# expect count r/d/train/0 FINISHED on=cpu = 1
# expect count r/d/train/[12] FINISHED on=gpu* = 2
# survives failovers
