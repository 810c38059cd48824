# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a cluster is well for ten minutes, and then everything goes wrong
    interval: 1m
    input_series:
      - {series: 'stint_raft_leading{job="c"}', values: 1x10 0x50}
      - {series: 'stint_raft_servers{job="c"}', values: 1x60}
      - {series: 'stint_raft_has_leader{job="c"}', values: 1x10 0x50}
      - {series: 'stint_raft_term{job="c"}', values: 2x10 3+1x50}
      - {series: 'up{job="c"}', values: 1x10 0x50}
      - {series: 'up{job="another program"}', values: 0x60}
      - {series: 'stint_server_info{job="c"}', values: 1x10}
      - {series: 'stint_server_disk_failing{job="c"}', values: 0x10 1x50}
      - {series: 'stint_engine_faults_total{job="c"}', values: 0x10 1+2x50}
      - {series: 'stint_engine_paused{job="c"}', values: 0x10 1x50}
      - {series: 'stint_server_clock_skew_seconds{job="c"}', values: 0.1x10 -86400x50}
      - {series: 'stint_server_stuck{job="c"}', values: 0x10 1x50}
      - {series: 'stint_raft_commit_latency_seconds_bucket{job="c", le="0.256"}', values: 0+10x10 100x50}
      - {series: 'stint_raft_commit_latency_seconds_bucket{job="c", le="2.048"}', values: 0+10x60}
      - {series: 'stint_raft_commit_latency_seconds_bucket{job="c", le="+Inf"}', values: 0+10x60}
      - {series: 'stint_nodes{job="c", status="LOST", maintenance="IN_SERVICE"}', values: 0x10 2x50}
      - {series: 'stint_nodes{job="c", status="LOST", maintenance="DRAINED"}', values: 5x60}
      - {series: 'stint_queue_tasks{job="c", queue="root.a", state="pending"}', values: 9x60}
      - {series: 'stint_queue_used{job="c", queue="root.a", resource="cpus"}', values: 8x10 1x50}
      - {series: 'stint_queue_used{job="c", queue="root.a", resource="gpus"}', values: 0x60}
      - {series: 'stint_queue_guarantee{job="c", queue="root.a", resource="cpus"}', values: 8x60}
      - {series: 'stint_queue_guarantee{job="c", queue="root.a", resource="gpus"}', values: 2x60}
      - {series: 'stint_role_charged{job="c", role="shop", class="prodShared", resource="cpus"}', values: 1x10 8x50}
      - {series: 'stint_role_quota{job="c", role="shop", resource="cpus"}', values: 8x60}
      - {series: 'stint_webhook_events_total{job="c", webhook="h", outcome="delivered"}', values: 0+5x60}
      - {series: 'stint_webhook_events_total{job="c", webhook="h", outcome="dropped"}', values: 0x10 1+1x50}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="StintNoLeader"}', value: 1}
          - {labels: '{alertname="StintServerMissing"}', value: 1}
          - {labels: '{alertname="StintUnreachable"}', value: 1}
          - {labels: '{alertname="StintFrequentElections"}', value: 1}
          - {labels: '{alertname="StintDiskFailing"}', value: 1}
          - {labels: '{alertname="StintEngineFaults"}', value: 1}
          - {labels: '{alertname="StintSchedulingPaused"}', value: 1}
          - {labels: '{alertname="StintServerStuck"}', value: 1}
          - {labels: '{alertname="StintClockSkew"}', value: 1}
          - {labels: '{alertname="StintSlowCommits"}', value: 1}
          - {labels: '{alertname="StintNodesSilent"}', value: 1}
          - {labels: '{alertname="StintQueueBelowGuarantee"}', value: 1}
          - {labels: '{alertname="StintQuotaNearlyUsed"}', value: 1}
          - {labels: '{alertname="StintWebhookLosingEvents"}', value: 1}
