# Both containers read this file. Its name has no hash, so that an edit of the
# divisors or the scoring is reloaded without a rollout.
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
data:
  berth.yaml: |
    feed: sidecar
    lease: berth-system/berth
    wake-object: berth-system/berth-wake
    metrics-listen: ":9253"

    scoring: log2
    default-divisor: 1
