# Prometheus alerting rules. For the Prometheus Operator, this is the spec of a PrometheusRule.
groups:
- name: berth
  rules:
  - alert: BerthClassFillingUp
    expr: predict_linear(max by (class) (berth_free_bytes)[6h:5m], 24 * 3600) < 0 and max by (class) (berth_free_bytes) < max by (class) (berth_free_bytes offset 1h)
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: At the rate of the last hours, this class of local disk is full within a day. Add disk or nodes, or see who has it with berth usage.
  - alert: BerthPodWaitsTooLong
    expr: max by (class, reason) (berth_waiting_age_seconds) > 15 * 60
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A pod that needs this class has been Pending for 15 minutes. Find it with kubectl get pods, and run berth explain on it.
  - alert: BerthNotReady
    expr: absent(berth_ready == 1)
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: No berth replica is ready, so pods with local storage are placed unchecked, or wait.
  - alert: BerthSnapshotStale
    expr: berth_snapshot_age_seconds > 15
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: This replica's sidecar is down, or cannot watch the API server.
  - alert: BerthCannotWatchKind
    expr: max by (kind) (berth_snapshot_outage) == 1
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: A sidecar cannot list or watch this kind, so pods that depend on it may wait. Its log has the cause.
  - alert: BerthLedgerHasNoOwner
    expr: sum(berth_ledger_owner) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: No replica holds the Lease. Check the sidecars' logs and their right to it.
  - alert: BerthAnswersWithoutOwner
    expr: increase(berth_ledger_forwards_total{outcome="fallback"}[5m]) > 0
    labels: {severity: warning}
    annotations:
      summary: This replica cannot reach the ledger's owner, so a burst can over-commit.
  - alert: BerthNotRouting
    expr: min(berth_routing_paused) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The second scheduler is down, so new pods with local storage pass berth by.
  - alert: BerthRelayDown
    expr: up{container="relay", pod=~".*berth.*"} == 0 or (up == 0 and on (job, instance) last_over_time(berth_relay_outage_seconds[1h]))
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: A relay is down, so the kube-scheduler beside it cannot place any pod.
  - alert: BerthRelayCannotReachBerth
    expr: berth_relay_outage_seconds > 30
    labels: {severity: warning}
    annotations:
      summary: A relay cannot reach berth, so pods with claims wait until outage-grace is over. Its log has the cause.
  - alert: BerthRelayTokenRefused
    expr: berth_relay_token_refused == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: berth refuses this relay's token. Give both the same extender-token-file.
  - alert: BerthRelayPassesPods
    expr: berth_relay_state{state="passing"} == 1 or increase(berth_relay_calls_total{outcome="unchecked"}[5m]) > 0
    labels: {severity: critical}
    annotations:
      summary: A relay passes pods with claims without berth, which has been out of reach for longer than outage-grace. Disks can be over-committed.
  - alert: BerthRefusesRequests
    expr: sum by (verb, code) (rate(berth_request_duration_seconds_count{code=~"400|401|413|5.."}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Requests are being refused. The function's log has the cause.
  - alert: BerthSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(berth_request_duration_seconds_bucket{verb="predicate"}[10m]))) > 0.5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Predicates are slow, and every pod in the cluster queues behind them.
  - alert: BerthPromisesStuck
    expr: max(berth_provisioning_age_seconds) > 8 * 60
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: A claim has had a node for 8 minutes but has no volume. Check the provisioner.
  - alert: BerthClaimsRefused
    expr: max by (class) (increase(berth_claim_refusals_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: A node has refused a claim of this class, most likely for lack of space. The claim's events have the driver's reason.
  - alert: BerthGrowthBraked
    expr: max by (reason) (berth_braked_pods) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: New nodes did not help some Pending pods, so berth asks for no more. berth explain --url has the cause for each pod.
  - alert: BerthSettingsRejected
    expr: increase(berth_settings_reloads_total{outcome="failed"}[1h]) > 0
    labels: {severity: warning}
    annotations:
      summary: An edit of the settings was refused. Unless it is mended, the next restart will fail.
  - alert: BerthCertificateExpires
    expr: berth_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The webhook's certificate expires within a week. New pods will then pass berth by.
