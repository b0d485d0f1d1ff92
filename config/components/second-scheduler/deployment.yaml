apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-scheduler
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: berth-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth-scheduler}
    spec:
      serviceAccountName: berth-scheduler
      priorityClassName: system-cluster-critical
      securityContext: {runAsUser: 65532}
      containers:
      - name: kube-scheduler
        # Point this at registry.k8s.io/kube-scheduler, in the cluster's minor version.
        image: kube-scheduler:v1.34.3
        command: [kube-scheduler]
        args:
        - --config=/etc/scheduler/scheduler.yaml
        # When berth refuses a preemption for lack of disk, no event that berth may cause makes
        # kube-scheduler try that pod again. This shortens the wait, which is five minutes by default.
        # The flag is deprecated, but the config file has no field for it.
        - --pod-max-in-unschedulable-pods-duration=1m
        - --authentication-skip-lookup
        livenessProbe:
          httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        - {name: config, mountPath: /etc/scheduler, readOnly: true}
      volumes:
      - name: config
        configMap: {name: berth-scheduler-config}
