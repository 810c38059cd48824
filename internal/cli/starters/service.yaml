# A service runs until it is killed. Submit it, and later each change to it, with
#   stint apply FILE
kind: service
job: demo/dev/web                    # role/environment/name
instances: 2
resources: {cpus: 0.1, mem: 64MiB}   # a stated mem is also a limit
ports: [http]                        # each task gets its own, as $STINT_PORT_HTTP
command: exec "$STINT_BIN" serve --listen "$STINT_ADDRESS:$STINT_PORT_HTTP" www
files:
  - {path: www/index.html, content: "Hello from Stint\n"}
health: {http: /, port: http}
availability: {maxDown: 0}           # a new task is up before the old one stops
update: {batch: 1, watch: 5s}        # one instance at a time; a bad version rolls back
# queue: web                         # unset, it is root.default
# tier: production                   # needs quota, and is preempted last
