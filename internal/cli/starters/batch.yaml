# A batch job runs each instance to its end. Submit it with
#   stint apply --wait FILE
kind: batch
job: demo/dev/work                   # role/environment/name
instances: 3
resources: {cpus: 0.1, mem: 64MiB}   # a stated mem is also a limit
command: echo "working on part $STINT_INSTANCE"
timeLimit: 10m                       # lets it start early in gaps
maxFailures: 2                       # an instance is given up at its second failure
# gang: true                         # all instances start together
# after: [demo/dev/prepare]          # jobs that must succeed first
