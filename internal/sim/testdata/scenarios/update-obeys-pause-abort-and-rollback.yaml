kind: scenario
until: 1h
nodes: [{name: n, resources: {cpus: 8, mem: 64GiB}}]
events:
  - {at: 0s, apply: [{kind: service, job: shop/prod/aborted, instances: 4, command: v1}, {kind: service, job: shop/prod/undone, instances: 4, command: v1}]}
  - at: 5m
    apply:
      - {kind: service, job: shop/prod/aborted, instances: 4, command: v2, update: {watch: 1m}}
      - {kind: service, job: shop/prod/undone, instances: 4, command: v2, update: {watch: 1m}}
  - {at: 390s, abort: shop/prod/aborted}
  - {at: 390s, pause: shop/prod/undone}
  - {at: 30m, rollback: shop/prod/undone}
# expect times shop/prod/aborted ASSIGNED from=1m = 5m 6m
# expect times shop/prod/undone ASSIGNED from=1m = 5m 6m 30m 31m
# expect update shop/prod/aborted ABORTED
# expect update shop/prod/undone ROLLED_BACK
# survives failovers
