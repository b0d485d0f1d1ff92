apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: berth
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: berth-webhook
spec:
  secretName: berth-webhook-tls
  dnsNames: [berth-webhook.berth-system.svc]
  issuerRef: {name: berth}
