# For eight nodes of 16 cpus, 64 GiB and 4 GPUs.
kind: queues
queues:
  - {name: web, capacity: 30%, submit: ["*"]}
  - name: ml
    capacity: 40%
    max: 90%
    queues:
      - {name: train, capacity: 3w}
      - {name: eval, capacity: 1w}
  - name: data
    capacity: 25%
    max: 50%
    queues:
      - {name: etl, capacity: 60%}
      - {name: reports, capacity: 40%}
  - {name: default, capacity: 5%}
---
{kind: role, role: shop, members: [ann, "group:shop"]}
---
{kind: quota, role: shop, quota: {cpus: 32, mem: 128GiB}}
---
{kind: quota, role: search, quota: {cpus: 8, mem: 32GiB, disk: 100GiB}}
---
{kind: quota, role: finance, limit: {cpus: 4}}
---
kind: service
job: shop/prod/frontend
queue: web
tier: production
instances: 16
resources: {cpus: 1, mem: 2GiB}
ports: [http]
env: {RELEASE: "41", MODE: live}
command: |
  echo "listening on port $STINT_PORT_HTTP, release $RELEASE"
  for path in / /cart /search?q=kettle /checkout; do echo "GET $path 200"; done
  echo "warning: the cache is cold" >&2
  exec sleep 3600
update: {batch: [5, 11], pauseAfterBatch: true, watch: 0s}
---
kind: service
job: search/prod/index
queue: web
tier: production
instances: 4
resources: {cpus: 1.5, mem: 8GiB}
constraints: [{attribute: node, limit: 1}]
volumes: [{name: data, size: 10GiB}]
command: exec sleep 3600
---
kind: service
job: shop/prod/sessions
queue: web
tier: production
resources: {cpus: 1, mem: 4GiB}
constraints: [{attribute: node, in: [agent-7]}]
instances: 2
availability: {maxDown: 1}
command: exec sleep 3600
---
{kind: batch, job: vision/dev/pretrain, queue: train, instances: 10, resources: {cpus: 5, mem: 20GiB, gpus: 2}, timeLimit: 2h, command: exec sleep 3600}
---
{kind: batch, job: speech/dev/score, queue: eval, instances: 6, resources: {cpus: 1, mem: 4GiB, gpus: 0.25}, timeLimit: 1h, command: exec sleep 3500}
---
{kind: batch, job: ingest/prod/clicks, queue: etl, instances: 12, resources: {cpus: 2, mem: 6GiB}, timeLimit: 3h, command: exec sleep 3600}
---
{kind: batch, job: finance/prod/ledger, queue: reports, instances: 120, resources: {cpus: 1, mem: 2GiB}, command: '[ "$STINT_INSTANCE" -lt 9 ] || exec sleep 3600'}
---
{kind: cron, job: ingest/prod/compact, queue: etl, schedule: "15 3 * * *", timeZone: Europe/Oslo, resources: {cpus: 0.5}, command: echo compacted}
---
{kind: batch, job: ann/dev/typo, queue: default, command: "echo 'no such table: order' >&2; exit 2"}
