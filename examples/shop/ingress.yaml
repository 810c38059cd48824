# nginx, on a fixed port. Its configuration follows the application's tasks, and
# nginx reloads it on HUP. With several nodes, give it more instances and
# `availability: {maxDown: 0}`, and put a balancer or DNS in front.
kind: service
job: shop/prod/ingress
resources: {cpus: 0.2, mem: 128MiB}
ports:
  - {name: http, number: 8080}
command: exec nginx -p "$STINT_SANDBOX" -c nginx.conf -e stderr
health: {http: /nginx-health, interval: 2s, timeout: 5s}
stop: {signal: QUIT}              # finishes the requests under way
update: {watch: 5s}
files:
  - path: nginx.conf
    onChange: HUP
    template: |
      daemon off;
      pid nginx.pid;
      error_log stderr;
      events {}
      http {
        client_body_temp_path body;
        proxy_temp_path proxy;
        fastcgi_temp_path fastcgi;
        scgi_temp_path scgi;
        uwsgi_temp_path uwsgi;
        upstream app {
        {{- range endpoints "app" "http"}}
          server {{.}};
        {{- else}}
          server 127.0.0.1:1 down;
        {{- end}}
        }
        {{- $log := "off"}}
        {{- range endpoints "logs" "syslog"}}
          {{- if eq .Address (env "STINT_ADDRESS")}}{{$log = printf "syslog:server=%s" .}}{{end}}
        {{- end}}
        access_log {{$log}};
        server {
          listen {{env "STINT_PORT_HTTP"}};
          # A reload closes idle connections, and a client may be sending on one just then.
          keepalive_timeout 0;
          location / { proxy_pass http://app; }
          location = /nginx-health { access_log off; return 200; }
        }
      }
