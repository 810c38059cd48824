# PostgreSQL. Its data is on a volume, which `stint volume list` shows, and which
# outlasts the job. The volume ties it to its node, so a drain of that node waits.
kind: service
job: shop/prod/db
resources: {cpus: 0.5, mem: 512MiB}
ports: [sql]
volumes:
  - {name: data, size: 1GiB}
secrets:
  - {name: db-password, path: password}
env: {PATH: "/usr/lib/postgresql/15/bin:/usr/bin:/bin", PGUSER: shop, PGDATABASE: postgres}
init:
  # It gets its name only once it is whole, so a crash here leaves nothing half made.
  - name: initdb
    command: |
      cd "$STINT_VOLUME_DATA"
      test -d pg && exit
      rm -rf new
      initdb new --username shop --auth reject --encoding UTF8 --no-locale &&
        echo "host all shop all scram-sha-256" > new/pg_hba.conf && mv new pg
  # At every start, so that `stint secret set` changes the password.
  - name: password
    command: |
      printf "alter role shop password '%s'\n" "$(sed "s/'/''/g" password)" |
        postgres --single -D "$STINT_VOLUME_DATA/pg" -c exit_on_error=on postgres
command: exec postgres -D "$STINT_VOLUME_DATA/pg" -h "$STINT_ADDRESS" -p "$STINT_PORT_SQL" -k ""
sidecars:
  - name: dump
    command: |
      export PGPASSWORD="$(cat password)"
      cd "$STINT_VOLUME_DATA"
      while sleep 3600; do
        pg_dump -h "$STINT_ADDRESS" -p "$STINT_PORT_SQL" -f dump.new && mv dump.new dump.sql
      done
health:
  command: pg_isready -q -h "$STINT_ADDRESS" -p "$STINT_PORT_SQL"
  interval: 2s
  timeout: 10s
stop: {signal: TERM}              # lets open sessions finish
killGrace: 1m
availability: {upFor: 1s}
update: {watch: 5s}
