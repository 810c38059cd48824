kind: scenario
until: 5m
nodes: [{name: n, resources: "cpus:2; mem:4096; ports:[20000-20002]; cpus(bob):2"}]
events:
  - {at: 0s, apply: {kind: service, job: s/p/web, ports: [http, admin], command: work}}
  - {at: 1m, restart: s/p/web}
# expect times s/p/web RUNNING = 0s 1m
