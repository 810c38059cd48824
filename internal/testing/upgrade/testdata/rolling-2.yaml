# The update gets as far as instance 1, and waits there for a file.
kind: service
job: www/prod/rolling
instances: 3
command: 'echo $$; echo second; exec sleep 600'
health: {command: 'test $STINT_INSTANCE != 1 || test -e ready', interval: 200ms, timeout: 30s, grace: 3650d}
update: {watch: 100ms, deadline: 3650d, maxInstanceFailures: 9}
