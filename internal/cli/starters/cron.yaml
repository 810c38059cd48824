# A cron job is a batch job that runs on a schedule. Submit it with
#   stint apply FILE
kind: cron
job: demo/dev/report                 # role/environment/name
schedule: "30 2 * * *"               # minute, hour, day, month, weekday
timeZone: UTC
onOverlap: skip                      # or kill, to end the old run first
resources: {cpus: 0.1, mem: 64MiB}
command: date
timeLimit: 1h
