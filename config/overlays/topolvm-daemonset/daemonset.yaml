# There is no Lease: only one kube-scheduler is active, and it asks only the berth on its own host.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: topolvm-scheduler
  namespace: topolvm-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: scheduler
      app.kubernetes.io/name: topolvm
      app.kubernetes.io/instance: topolvm
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: topolvm
        app.kubernetes.io/instance: topolvm
    spec:
      serviceAccountName: berth
      priorityClassName: system-cluster-critical
      hostNetwork: true
      # The label's value is empty under kubeadm, and "true" on k3s.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      containers:
      - name: topolvm-scheduler
        image: berth
        command: [/berth]
        # These also replace the chart's scheduler.args, which are topolvm-scheduler's own flags.
        args: [--config=/etc/topolvm/scheduler-options.yaml]
        env:
        - {name: BERTH_SCORING, value: topolvm}
        - {name: BERTH_FEED, value: sidecar}
        - {name: GOMEMLIMIT, value: 800MiB}
        readinessProbe:
          httpGet: {host: localhost, port: 9251, path: /health/readiness}
        livenessProbe:
          httpGet: {host: localhost, port: 9251, path: /health/liveness}
          timeoutSeconds: 5
        resources:
          # The limit has room for 512 MiB of request bodies on top of the snapshot.
          requests: {cpu: 250m, memory: 200Mi}
          limits: {memory: 1Gi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        - {name: topolvm-scheduler-options, mountPath: /etc/topolvm}
      - name: sidecar
        image: berth
        args: [sidecar]
        env:
        - {name: BERTH_WAKE_OBJECT, value: topolvm-system/berth-wake}
        - {name: GOMEMLIMIT, value: 350MiB}
        resources:
          requests: {cpu: 100m, memory: 200Mi}
          limits: {memory: 400Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
      volumes:
      - name: topolvm-scheduler-options
        configMap: {name: topolvm-scheduler-options}
