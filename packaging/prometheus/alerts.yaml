# Example alerts for daemons that Prometheus scrapes as the job `ringside`.
groups:
  - name: ringside
    rules:
      - alert: RingsideDown
        expr: up{job="ringside"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The daemon cannot be scraped.}

      - alert: RingsideAnswersExpired
        expr: ringside_valid_for_seconds == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The store has not confirmed this ring; writes to a staged ring stop.}

      - alert: RingsideRefusingSnapshot
        expr: ringside_refusing == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The daemon refuses what the store holds; see `ringside status`.}

      - alert: RingsideLinkDown
        expr: ringside_link_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The port has no link.}

      - alert: RingsideCannotForward
        expr: rate(ringside_dropped_packets_total{reason=~"no_backend|no_next_hop"}[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: Packets for a service are dropped for want of a backend.}

      - alert: RingsideStoreUnreachable
        expr: ringside_store_up == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: The store does not answer this daemon.}

      # Against the newest of a minute ago, so that a run of quick changes does not count.
      # With several stores, add the label that tells them apart to `on` and `by`.
      - alert: RingsideEpochBehind
        expr: ringside_epoch < on (ring) group_left max by (ring) (ringside_epoch offset 1m)
        for: 1m
        labels: {severity: warning}
        annotations: {summary: Other daemons serve a later epoch of this ring.}

      - alert: RingsideCopyFailing
        expr: ringside_copy_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The local copy cannot be written; a restart would need the store.}

      - alert: RingsideUnderReplicated
        expr: max by (ring) (ringside_under_replicated_ratio) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Some keys have fewer owners up than replicas.}

      # By the backlog and not the rate, as the last rate stands when a coordinator dies.
      - alert: RingsideMigrationStalled
        expr: >
          max by (ring) (
            ringside_migration_backlog_ranges > 0
            and changes(ringside_migration_backlog_ranges[10m]) == 0
            and ringside_migration_paused == 0
          )
        for: 20m
        labels: {severity: warning}
        annotations: {summary: No range has moved for a while; check `ringside migrate run`.}

      - alert: RingsideWorkerBusy
        expr: rate(ringside_busy_seconds_total[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The worker is over 80% busy; give its port more cores.}

      - alert: RingsideMissingPackets
        expr: rate(ringside_missed_packets_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Packets are lost before a worker sees them.}

      - alert: RingsideFlowTableFull
        expr: ringside_flow_table_fill_ratio > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: There are more flows than --flows; some may go unpinned.}
