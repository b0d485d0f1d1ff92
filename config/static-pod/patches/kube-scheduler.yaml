# A kubeadm patch. A scheduler whose relay stays down places no pod, so it must give up its Lease to
# another node's. With this, the kubelet stops it after 20 s.
spec:
  containers:
  - name: kube-scheduler
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /health/liveness, port: 9254, scheme: HTTP}
      periodSeconds: 5
      timeoutSeconds: 5
      failureThreshold: 4
