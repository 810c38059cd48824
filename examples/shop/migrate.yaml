# Runs once the database is up, and again whenever this file changes.
kind: batch
job: shop/prod/migrate
after: [shop/prod/db]
maxFailures: 3
secrets:
  - {name: db-password, env: PGPASSWORD}
env: {PGSERVICEFILE: db.conf, PGSERVICE: db}
files:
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
  - path: schema.sql
    content: |
      create table if not exists orders (id bigint primary key, version text not null);
command: /usr/lib/postgresql/15/bin/psql -v ON_ERROR_STOP=1 -f schema.sql
