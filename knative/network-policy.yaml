# Knative's own components and its gateways reach queue-proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth-knative
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: [knative-serving, kourier-system, istio-system, contour-internal]
