# Knative's own components and its gateways reach queue-proxy. This is part of the base
# because func deploy needs it too. It selects no pod that Knative did not make.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth-knative
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth}
    matchExpressions:
    - {key: serving.knative.dev/service, operator: Exists}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: [knative-serving, kourier-system, istio-system, contour-internal]
