kind: service
job: www/prod/rolling
instances: 3
command: 'echo $$; exec sleep 600'
