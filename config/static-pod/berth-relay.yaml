# The relay for a kube-scheduler on the host network. Name your image, and copy
# this file to /etc/kubernetes/manifests on each control-plane node.
apiVersion: v1
kind: Pod
metadata:
  name: berth-relay
  namespace: kube-system
  labels: {app.kubernetes.io/name: berth-relay}
spec:
  hostNetwork: true
  # Knative routes by the Service's name, and a cluster IP can change.
  dnsPolicy: ClusterFirstWithHostNet
  priorityClassName: system-node-critical
  priority: 2000001000
  containers:
  - name: relay
    image: berth
    args:
    - relay
    - --listen=127.0.0.1:9254
    - --metrics-listen=:9255
    - --upstream=http://berth.berth-system.svc
    - --outage-grace=2m
    - --extender-token-file=/etc/berth-token/token
    ports:
    - {name: relay, containerPort: 9255}
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /health/liveness, port: 9254}
      periodSeconds: 2
      timeoutSeconds: 2
    resources:
      requests: {cpu: 50m, memory: 32Mi}
      limits: {memory: 128Mi}
    securityContext:
      runAsUser: 65532
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
    volumeMounts:
    - {name: token, mountPath: /etc/berth-token, readOnly: true}
    - {name: tmp, mountPath: /tmp}
  volumes:
  # A static pod cannot use a Secret. The whole folder is mounted, so that a file which replaces the token is seen.
  - name: token
    hostPath: {path: /etc/kubernetes/berth, type: Directory}
  # For requests of over 1 MiB.
  - name: tmp
    emptyDir: {}
