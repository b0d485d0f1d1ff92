# Unless extender-token-file is set, this policy is all that guards the extender's routes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth}
  policyTypes: [Ingress]
  ingress:
  - from:
    # A kube-scheduler on the host network: replace this range with the control plane's.
    - ipBlock: {cidr: 192.0.2.0/24}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
    # The other replicas, and a second scheduler.
    - podSelector: {}
  # Metrics.
  - ports: [{port: 9253}]
