# A batch job that ends at once. See what it wrote with `stint logs ml/dev/prepare`.
kind: batch
job: ml/dev/prepare
queue: eval
resources: {cpus: 0.1, mem: 32MiB}
timeLimit: 1m
command: echo "split the data into 30 parts"
---
# A longer one that follows it. The role's limit lets three instances run at a
# time, so it takes five minutes; `stint why ml/dev/train` tells how to free it.
kind: batch
job: ml/dev/train
queue: train
after: [ml/dev/prepare]
instances: 30
resources: {cpus: 0.1, mem: 32MiB}
timeLimit: 1m
command: |
  for epoch in 1 2 3; do
    echo "part $STINT_INSTANCE, epoch $epoch"
    sleep 10
  done
