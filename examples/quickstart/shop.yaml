# A production service. `stint task list shop/prod/frontend` shows its ports.
# Change the page and `stint apply` this file to watch a rolling update; rename
# the healthz file to watch a bad version roll back.
kind: service
job: shop/prod/frontend
queue: web
tier: production
instances: 2
resources: {cpus: 0.1, mem: 64MiB}
ports: [http]
command: exec "$STINT_BIN" serve --listen "$STINT_ADDRESS:$STINT_PORT_HTTP" www
files:
  - {path: www/index.html, content: "<h1>The shop is open</h1>\n"}
  - {path: www/healthz, content: "ok\n"}
health: {http: /healthz, port: http, grace: 5s, interval: 1s}
availability: {maxDown: 0}
update: {batch: 1, watch: 3s, deadline: 1m}
