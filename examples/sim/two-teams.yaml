# Two teams share four GPU nodes for two hours. Try it, then change the capacities:
#   stint sim examples/sim/two-teams.yaml --report report.html
kind: scenario
until: 2h
nodes:
  - {name: a, count: 2, resources: {cpus: 16, mem: 128GiB, gpus: 4}, attributes: {rack: a}}
  - {name: b, count: 2, resources: {cpus: 16, mem: 128GiB, gpus: 4}, attributes: {rack: b}}
events:
  - at: 0s
    apply:
      - kind: queues
        queues:
          - {name: web, capacity: 20%}
          - {name: research, capacity: 40%}
          - {name: vision, capacity: 40%}
      - {kind: quota, role: shop, quota: {cpus: 12, mem: 32GiB}}

  - at: 0s
    apply: &frontend
      kind: service
      job: shop/prod/frontend
      queue: web
      tier: production
      instances: 3
      resources: {cpus: 3, mem: 8GiB}
      command: serve --version 1
    startsIn: 40s

  # Vision is idle, so the sweep borrows its GPUs.
  - at: 2m
    apply:
      kind: batch
      job: ann/dev/sweep
      queue: research
      instances: 28
      resources: {cpus: 2, mem: 16GiB, gpus: 1}
      timeLimit: 45m
      command: train
    runsFor: [22m, 40m, 31m, 36m, 27m]

  # Vision takes its guarantee back, for a gang that starts whole.
  - at: 15m
    apply:
      kind: batch
      job: bob/dev/train
      queue: vision
      gang: true
      instances: 3
      resources: {cpus: 4, mem: 48GiB, gpus: 2}
      timeLimit: 1h
      command: train
    runsFor: 45m

  # A version that crashes is rolled back, though the leader fails meanwhile.
  - at: 70m
    apply: {<<: *frontend, command: serve --version 2}
    runsFor: 20s
    exits: 1
  - {at: 70m10s, failover: 15s}

  - {at: 90m, drain: [a1, a2]}
  - {at: 105m, return: [a1, a2]}
