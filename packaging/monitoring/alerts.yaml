# Alert rules for Prometheus. They expect one scrape job for each cluster, with all its servers.
groups:
  - name: stint
    rules:
      - alert: StintNoLeader
        expr: max by (job) (stint_raft_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has no leader, so nothing is scheduled or restarted.
          description: Running tasks go on. Bring back a majority of the servers.
      - alert: StintServerMissing
        expr: max by (job) (stint_raft_servers) > sum by (job) (stint_raft_has_leader)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server is down, cut off or not scraped.
          description: See `stint server list`.
      - alert: StintUnreachable
        expr: max by (job) (up) == 0 and on (job) max_over_time(stint_server_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server can be scraped.
          description: The servers are down, or Prometheus's token has expired.
      - alert: StintFrequentElections
        expr: max by (job) (changes(stint_raft_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The servers keep holding elections.
          description: Look at their network and disks, or raise --election-timeout.
      - alert: StintDiskFailing
        expr: stint_server_disk_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log."
          description: Free some room on the disk of its data directory.
      - alert: StintEngineFaults
        expr: sum by (job) (increase(stint_engine_faults_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The leader has met a bug, and started its engine afresh.
          description: Its log has the cause. Please report it.
      - alert: StintSchedulingPaused
        expr: max by (job) (max_over_time(stint_engine_paused[2m])) > 0
        labels: {severity: critical}
        annotations:
          summary: No task starts, because a bug keeps breaking the leader's engine.
          description: Running tasks go on. See `stint status`, and kill the job that brings the bug out.
      - alert: StintServerStuck
        expr: stint_server_stuck == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot apply the log, and so cannot lead."
          description: Take a backup now, and see `stint server list`.
      - alert: StintClockSkew
        expr: abs(stint_server_clock_skew_seconds) >= 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} from the leader's.
          description: Cron follows the leader's clock. See `stint server list`, and synchronise the one that is wrong.
      - alert: StintSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(stint_raft_commit_latency_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Changes take {{ $value | humanizeDuration }} to commit.
          description: Look at the servers' disks and network.
      - alert: StintNodesSilent
        expr: sum by (job) (stint_nodes{status!="UP", maintenance="IN_SERVICE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes in service are not heard from."
          description: See `stint node list`.
      - alert: StintQueueBelowGuarantee
        expr: >-
          max by (job, queue, pool) (stint_queue_tasks{state="pending", queue!="root"}) > 0
          and max by (job, queue, pool) (stint_queue_used / (stint_queue_guarantee > 0)) < 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Tasks wait in {{ $labels.queue }}, which has under half of its guarantee.
          description: See `stint why` for its jobs.
      - alert: StintQuotaNearlyUsed
        expr: stint_role_charged{class="prodShared"} / ignoring (class) (stint_role_quota > 0) > 0.9
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Role {{ $labels.role }} uses {{ $value | humanizePercentage }} of its quota of {{ $labels.resource }}.
          description: More production work will be refused. See `stint quota get`.
      - alert: StintWebhookLosingEvents
        expr: sum by (job, webhook) (increase(stint_webhook_events_total{outcome!="delivered"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Webhook {{ $labels.webhook }} has lost events.
          description: See `stint webhook list`.
