# Two teams share the machine. Each queue is guaranteed its part, and may borrow
# whatever the others leave idle. See it with `stint queue tree`.
kind: queues
queues:
  - name: web
    capacity: 40%
    submit: [group:shop]
  - name: ml
    capacity: 50%
    max: 90%
    submit: [group:research]
    queues:
      - {name: train, capacity: 3w}
      - {name: eval, capacity: 1w}
  - name: default                 # takes jobs that name no queue, as from `stint run`
    capacity: 10%
    submit: ["*"]
---
# Production work needs quota. See it with `stint quota get shop`.
kind: quota
role: shop
quota: {cpus: 1, mem: 1GiB}
---
# A limit caps what a role runs at once, however idle the cluster is.
kind: quota
role: ml
limit: {cpus: 0.3}
