# survives failovers
# Nobody states a limit. Bob's last job took a minute and ann's an hour, so his next goes first.
kind: scenario
until: 5h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: {kind: batch, job: bob/dev/test1, resources: {cpus: 8}, command: work}, runsFor: 1m}
  - {at: 5m, apply: {kind: batch, job: ann/dev/train1, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 10m, apply: {kind: batch, job: ann/dev/train2, resources: {cpus: 8}, command: work}, runsFor: 1h}
  - {at: 20m, apply: {kind: batch, job: bob/dev/test2, resources: {cpus: 8}, command: work}, runsFor: 1m}
# expect times bob/dev/test2 RUNNING = 65m..67m
# expect times ann/dev/train2 RUNNING = 66m..70m
