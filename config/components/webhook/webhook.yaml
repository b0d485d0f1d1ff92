apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  annotations:
    cert-manager.io/inject-ca-from: berth-system/berth-webhook
webhooks:
- name: same-node.berth.local
  admissionReviewVersions: [v1]
  clientConfig:
    service: {namespace: berth-system, name: berth-webhook, path: /mutate}
  # A pod is created whether or not berth answers.
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  reinvocationPolicy: IfNeeded
  objectSelector:
    matchExpressions:
    - {key: runner-pod, operator: Exists}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
---
apiVersion: v1
kind: Service
metadata:
  name: berth-webhook
spec:
  selector: {app.kubernetes.io/name: berth}
  ports:
  - {name: https, port: 443, targetPort: webhook}
---
# A managed API server has no address that a policy could name.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth-webhook
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 9443}]
