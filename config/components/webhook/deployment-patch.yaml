apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: berth-system
spec:
  template:
    spec:
      containers:
      - name: function
        env:
        - {name: BERTH_WEBHOOK_LISTEN, value: ":9443"}
        - {name: BERTH_TLS_CERT_FILE, value: /etc/berth-tls/tls.crt}
        - {name: BERTH_TLS_KEY_FILE, value: /etc/berth-tls/tls.key}
        ports:
        - {name: webhook, containerPort: 9443}
        volumeMounts:
        - {name: tls, mountPath: /etc/berth-tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: berth-webhook-tls}
