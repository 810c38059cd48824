# The application. Each new task is up before an old one stops, and an old one
# finishes its requests first.
kind: service
job: shop/prod/app
instances: 3
after: [shop/prod/migrate]
resources: {cpus: 0.2, mem: 256MiB}
ports: [http]
secrets:
  - {name: db-password, env: PGPASSWORD}
env: {VERSION: "1", PGSERVICEFILE: db.conf, PGSERVICE: db}
command: [python3, app.py]
health: {http: /healthz, interval: 1s, timeout: 5s}
availability: {maxDown: 0, upFor: 2s}
update: {watch: 2s, deadline: 2m}
files:
  # psql reads this for each query, so a database that moves needs no signal.
  - path: db.conf
    template: |
      [db]
      user=shop
      dbname=postgres
      {{- range endpoints "db" "sql"}}
      host={{.Address}}
      port={{.Port}}
      {{- else}}
      # With no host, psql would try the machine's own PostgreSQL.
      host=/nonexistent
      {{- end}}
  - path: app.py
    content: |
      import http.server, os, re, signal, subprocess, sys, threading

      VERSION = os.environ["VERSION"]
      if not VERSION.isdigit():
          sys.exit("VERSION must be a number")

      class Shop(http.server.BaseHTTPRequestHandler):
          def do_GET(self):
              if self.path == "/orders":
                  self.query("select count(*) from orders")
              else:
                  self.reply(200 if self.path == "/healthz" else 404, VERSION + "\n")

          def do_POST(self):
              if order := re.fullmatch(r"/orders/([0-9]{1,18})", self.path):
                  self.query(f"insert into orders values ({order[1]}, '{VERSION}') returning version")
              else:
                  self.reply(404, "post to /orders/NUMBER\n")

          def query(self, sql):
              done = subprocess.run(["/usr/lib/postgresql/15/bin/psql", "-XAqtc", sql], capture_output=True, text=True)
              self.reply(500 if done.returncode else 200, done.stdout + done.stderr)

          def reply(self, status, text):
              body = text.encode()
              self.send_response(status)
              self.send_header("Content-Length", str(len(body)))
              self.end_headers()
              self.wfile.write(body)

          def log_request(self, *_):
              pass  # the ingress logs them

      class Server(http.server.ThreadingHTTPServer):
          daemon_threads = False  # so that closing waits for the requests under way
          request_queue_size = 128

      with Server((os.environ["STINT_ADDRESS"], int(os.environ["STINT_PORT_HTTP"])), Shop) as server:
          signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
          server.serve_forever()
