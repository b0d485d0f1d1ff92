# Every key of the release, all but one off its default. Nothing opens these addresses and files.
listen: 127.0.0.1:9251
default-divisor: 10
divisors: {ssd: 2.5, hdd: 20}
scoring: spread
scorings: {scratch: binpack, hdd: topolvm}
default-device-class: ssd
pools: {ext4: vg1, xfs: vg1}
capacity-lag: 45s
feed: sidecar
snapshot: off # It cannot stand beside a feed.
events-listen: 127.0.0.1:9352
events-token-file: /etc/berth/token
metrics-listen: 127.0.0.1:9253
profiling-bind-address: 127.0.0.1:6060
log-level: debug
record: /var/lib/berth/recording.jsonl
record-max-size: 64Mi
shadow-of: http://127.0.0.1:9351
webhook-listen: 127.0.0.1:9443
tls-cert-file: /etc/berth/tls.crt
tls-key-file: /etc/berth/tls.key
kubeconfig: /etc/berth/kubeconfig
sink: http://127.0.0.1:9352/events
lease: berth-system/berth
advertise: 127.0.0.1:9251
wake-object: berth-system/berth-wake
size-minimums: {xfs: 300Mi}
size-steps: {lvm: 1Gi}
size-factors: {mirror: 2, thin: 0}
route-to: berth-scheduler
route-pods: all
route-lease: berth-system/berth-scheduler
autoscaler: karpenter
placeholder-namespace: berth-placeholders
placeholder-limit: 25
new-node-disks: {ssd: 900Gi}
new-node-timeout: 20m
