# What a cluster of the last release runs. A task that prints its pid first is watched by it.
kind: queues
queues:
  - {name: default, capacity: 60%}
  - {name: lab, capacity: 40%}
---
{kind: quota, role: www, quota: {cpus: 2, mem: 1GiB}}
---
kind: service
job: www/prod/web
tier: production
instances: 2
ports: [http]
constraints: [{attribute: rack, notIn: [retired]}]
annotations: {owner: ann}
secrets: [{name: key, env: KEY}]
command: 'echo $$; echo "key $KEY"; exec sleep 600'
---
kind: batch
job: www/dev/ended
instances: 2
command: 'echo "result $STINT_INSTANCE"'
---
kind: batch
job: www/dev/running
queue: lab
command: 'trap "echo bye; exit 7" USR1; echo $$; while sleep 0.1; do :; done'
---
kind: batch
job: www/dev/gang
queue: lab
gang: true
instances: 2
resources: {cpus: 3}
command: 'true'
---
kind: batch
job: www/dev/later
after: [www/dev/gang]
command: 'true'
---
kind: cron
job: www/dev/yearly
schedule: 0 0 1 7 *
timeZone: Europe/Berlin
command: 'true'
