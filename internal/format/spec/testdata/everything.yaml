kind: queues
administer: [group:ops]
ordering: fair
mappings: [{user: ann, queue: train}, {group: shop, queue: web}]
mappingsOverride: true
userMaxRunningJobs: {"*": 10, ann: 20}
queues:
  - name: web
    capacity: {cpus: 64, mem: 256GiB}
    preemptible: false
    poolAccess: []
  - name: ml
    capacity: 100%
    max: 90%
    submit: [ann, group:research]
    pools: {gpu: {capacity: 100%, max: 80%}}
    defaultPool: gpu
    maxJobs: 100
    maxRunningJobs: 0
    maxPriority: 5
    defaultPriority: 1
    minUserLimitPercent: 25%
    userLimitFactor: 1.5
    minRunTime: 10m
    queues:
      - {name: train, capacity: 3w, ordering: fifo}
      - {name: eval, capacity: 1w, state: stopped}
---
kind: quota
role: shop
quota: {cpus: 8, mem: 16GiB, gpus: 0}
limit: "gpus:4"
---
kind: role
role: shop
members: [ann, group:shop]
account: www
---
kind: service
job: shop/prod/frontend
queue: root.web
pool: edge
tier: production
priority: 0
instances: 20
resources: {cpus: 500m, mem: 256MiB, gpus: 0}
ports: [http, admin]
command: exec ./serve --port "$STINT_PORT_HTTP"
env: {MODE: live, WORKERS: 04}
health: {http: /healthz, port: http, grace: 1s, interval: 2s, timeout: 3s, failures: 4, successes: 5}
update:
  batch: [1, 2, 3]
  strategy: batches
  pauseAfterBatch: true
  instances: [0-2, 7]
  watch: 5s
  deadline: 1h
  maxInstanceFailures: 1
  maxFailedInstances: 2
  rollback: false
  pulse: 1m
availability: {minUp: 92.5%, upFor: 30s}
constraints: [{attribute: rack, limit: 1}, {attribute: model, in: [A100, H100], notIn: K80}]
killGrace: 0s
lostAfter: 2m
atMostOnce: true
cpuCap: true
maxProcesses: 64
logs: {files: 2, fileSize: 64KiB}
image: registry.example/shop:1
imageSecret: registry
mounts: [{source: /data, target: /srv, writable: true}]
files: [{path: run.sh, content: "true", executable: true}]
downloads: [{url: "https://example.com/a", path: a, sha256: 0000000000000000000000000000000000000000000000000000000000000000, executable: true}]
secrets: [{name: db, env: DB, path: db.txt}]
annotations: {owner: ann}
---
kind: cron
job: ml/prod/report
resources: "cpus:0.5;mem:256"
command: [report, --days, 7]
health: {command: test -f alive}
availability: {maxDown: 2}
timeLimit: 7d
maxFailures: -1
gang: true
after: [ml/prod/load]
schedule: "@daily"
timeZone: Europe/Berlin
onOverlap: skip
