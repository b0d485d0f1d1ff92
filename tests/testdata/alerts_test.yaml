# For promtool test rules. Time starts at 0, and there is a sample each minute.
rule_files: [../../config/alerts.yaml]
evaluation_interval: 1m
tests:
# One replica restarts and hands over the Lease. Claims arrive steadily and the free space is published 3 minutes late, so three are always reserved.
- name: a healthy cluster
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x10 0x5 1x110}
  - {series: 'berth_ready{pod="b"}', values: 1x120}
  - {series: 'berth_snapshot_age_seconds{pod="a"}', values: 1x10 20 1x110}
  - {series: 'berth_snapshot_outage{kind="VolumeSnapshot"}', values: 0x10 1 0x110}
  - {series: 'berth_ledger_owner{pod="a"}', values: 1x10 0x110}
  - {series: 'berth_ledger_owner{pod="b"}', values: 0x11 1x110}
  - {series: 'berth_ledger_forwards_total{outcome="answered"}', values: 0+9x120}
  - {series: 'berth_ledger_forwards_total{outcome="fallback"}', values: 0x120}
  - {series: 'berth_routing_paused{pod="a"}', values: 0x10 1x5 0x110}
  - {series: 'berth_routing_paused{pod="b"}', values: 0x120}
  - {series: 'berth_request_duration_seconds_count{verb="predicate", code="200"}', values: 0+100x120}
  - {series: 'berth_request_duration_seconds_count{verb="predicate", code="503"}', values: 0x10 1x110}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="0.01"}', values: 0+95x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="0.5"}', values: 0+98x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="+Inf"}', values: 0+100x120}
  - {series: 'up{container="relay", pod="berth-scheduler-a"}', values: 1x10 0 1x110}
  - {series: 'up{container="relay", pod="another-projects"}', values: 0x120}
  - {series: 'berth_relay_outage_seconds{pod="berth-scheduler-a", job="relay"}', values: 0x10 4 0x110}
  - {series: 'berth_relay_token_refused{pod="berth-scheduler-a"}', values: 0x10 1 0x110}
  - {series: 'berth_relay_state{state="passing"}', values: 0x120}
  - {series: 'berth_relay_calls_total{outcome="deferred"}', values: 0x10 9x110}
  - {series: 'berth_relay_calls_total{outcome="unchecked"}', values: 0x120}
  - {series: 'berth_promises{state="reserved"}', values: 3x120}
  - {series: 'berth_provisioning_age_seconds{pod="a"}', values: 0+60x3 0x120}
  - {series: 'berth_claim_refusals_total{class="ssd"}', values: 0x120}
  - {series: 'berth_unmet_pods{class="ssd"}', values: 0x10 6x5 0x110}
  - {series: 'berth_braked_pods{reason="nodes_silent"}', values: 0x120}
  - {series: 'berth_settings_reloads_total{outcome="applied"}', values: 0x10 1x110}
  - {series: 'berth_settings_reloads_total{outcome="failed"}', values: 0x120}
  - {series: 'berth_certificate_expiry_timestamp_seconds{pod="a"}', values: 7776000x120}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

- name: no replica is ready
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 0x120}
  - {series: 'berth_ready{pod="b"}', values: 0x120}
  promql_expr_test:
  - expr: &firing group by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 2m
    exp_samples: [{labels: '{alertname="BerthNotReady"}', value: 1}]

- name: no replica is scraped
  interval: 1m
  input_series:
  - {series: 'up{job="berth"}', values: 0x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 2m
    exp_samples: [{labels: '{alertname="BerthNotReady"}', value: 1}]

- name: a sidecar is down
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_snapshot_age_seconds{pod="b"}', values: 1+60x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthSnapshotStale"}', value: 1}]

- name: a kind cannot be listed
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_snapshot_outage{kind="VolumeSnapshot"}', values: 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthCannotWatchKind"}', value: 1}]

- name: nobody takes the Lease
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_ledger_owner{pod="a"}', values: 0x120}
  - {series: 'berth_ledger_owner{pod="b"}', values: 0x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 2m
    exp_samples: [{labels: '{alertname="BerthLedgerHasNoOwner"}', value: 1}]

- name: the owner is out of reach
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_ledger_forwards_total{outcome="fallback"}', values: 0 0 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthAnswersWithoutOwner"}', value: 1}]

- name: the second scheduler is down
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_routing_paused{pod="a"}', values: 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthNotRouting"}', value: 1}]

- name: requests keep being too large
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_request_duration_seconds_count{verb="predicate", code="413"}', values: 0+1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 12m
    exp_samples: [{labels: '{alertname="BerthRefusesRequests"}', value: 1}]

- name: half of the predicates take over a second
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="0.5"}', values: 0+5x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="1"}', values: 0+5x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="2"}', values: 0+10x120}
  - {series: 'berth_request_duration_seconds_bucket{verb="predicate", le="+Inf"}', values: 0+10x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 17m
    exp_samples: [{labels: '{alertname="BerthSlow"}', value: 1}]

- name: one claim is stuck while others come and go
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_provisioning_age_seconds{pod="a"}', values: 0+60x120}
  - {series: 'berth_promises{state="reserved"}', values: 1+1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 11m
    exp_samples: [{labels: '{alertname="BerthPromisesStuck"}', value: 1}]

- name: a node refuses a claim
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_claim_refusals_total{class="ssd"}', values: 0 0 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthClaimsRefused"}', value: 1}]

- name: new nodes publish nothing, and only one replica has seen that
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_braked_pods{pod="a", reason="nodes_silent"}', values: 0 0 4x120}
  - {series: 'berth_braked_pods{pod="b", reason="nodes_silent"}', values: 0x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 4m
    exp_samples: [{labels: '{alertname="BerthGrowthBraked"}', value: 1}]

- name: an edit is refused
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_settings_reloads_total{outcome="failed"}', values: 0 0 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthSettingsRejected"}', value: 1}]

- name: the certificate has six days left
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_certificate_expiry_timestamp_seconds{pod="a"}', values: 518400x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 61m
    exp_samples: [{labels: '{alertname="BerthCertificateExpires"}', value: 1}]

- name: a relay never starts
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'up{container="relay", pod="berth-scheduler-a"}', values: 0x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthRelayDown"}', value: 1}]

- name: a relay that is scraped by its address stops
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'up{job="relay", instance="a:9255"}', values: 1x5 0x115}
  - {series: 'berth_relay_outage_seconds{job="relay", instance="a:9255"}', values: 0x5 stale}
  promql_expr_test:
  - expr: *firing
    eval_time: 10m
    exp_samples: [{labels: '{alertname="BerthRelayDown"}', value: 1}]

- name: a relay cannot reach berth
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_relay_outage_seconds{pod="s"}', values: 0+60x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 1m
    exp_samples: [{labels: '{alertname="BerthRelayCannotReachBerth"}', value: 1}]

- name: a relay has the wrong token
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_relay_token_refused{pod="s"}', values: 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 3m
    exp_samples: [{labels: '{alertname="BerthRelayTokenRefused"}', value: 1}]

- name: a relay is past its grace
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_relay_state{state="passing"}', values: 1x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 1m
    exp_samples: [{labels: '{alertname="BerthRelayPassesPods"}', value: 1}]

- name: a relay passed a pod between two scrapes
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_relay_calls_total{outcome="unchecked"}', values: 0x5 1x115}
  promql_expr_test:
  - expr: *firing
    eval_time: 7m
    exp_samples: [{labels: '{alertname="BerthRelayPassesPods"}', value: 1}]

- name: a class fills steadily
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x240}
  - {series: 'berth_free_bytes{class="ssd", pod="a"}', values: 1000-1x240}
  promql_expr_test:
  - expr: *firing
    eval_time: 3h
    exp_samples: [{labels: '{alertname="BerthClassFillingUp"}', value: 1}]

- name: one class fills slowly, another took one large burst, and the owner changed
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x240}
  - {series: 'berth_free_bytes{class="hdd", pod="a"}', values: 9000-1x100 stale}
  - {series: 'berth_free_bytes{class="hdd", pod="b"}', values: _x101 8899-1x140}
  - {series: 'berth_free_bytes{class="ssd", pod="a"}', values: 1000x92 500x150}
  - {series: 'berth_waiting_age_seconds{class="ssd", reason="room"}', values: 0+60x10 0x230}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[4h])', eval_time: 4h, exp_samples: []}

- name: a pod waits and waits
  interval: 1m
  input_series:
  - {series: 'berth_ready{pod="a"}', values: 1x120}
  - {series: 'berth_waiting_age_seconds{class="ssd", reason="room"}', values: 0+60x120}
  promql_expr_test:
  - expr: *firing
    eval_time: 18m
    exp_samples: [{labels: '{alertname="BerthPodWaitsTooLong"}', value: 1}]
