apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth}
    spec:
      serviceAccountName: berth
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: berth}
      containers:
      - name: function
        image: berth
        args: [serve, --config=/etc/berth/berth.yaml]
        env:
        - {name: GOMEMLIMIT, value: 800MiB}
        ports:
        - {name: http, containerPort: 8000}
        - {name: metrics, containerPort: 9253}
        readinessProbe:
          httpGet: {path: /health/readiness, port: http}
          periodSeconds: 2
        livenessProbe:
          httpGet: {path: /health/liveness, port: http}
          timeoutSeconds: 5
        # Both containers go on while the Service drops the pod.
        lifecycle:
          preStop: {sleep: {seconds: 5}}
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
        - {name: settings, mountPath: /etc/berth, readOnly: true}
      - name: sidecar
        image: berth
        args: [sidecar, --config=/etc/berth/berth.yaml]
        env:
        - {name: GOMEMLIMIT, value: 350MiB}
        lifecycle:
          preStop: {sleep: {seconds: 5}}
        resources:
          requests: {cpu: 100m, memory: 200Mi}
          limits: {memory: 400Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        - {name: settings, mountPath: /etc/berth, readOnly: true}
      volumes:
      - name: settings
        configMap: {name: berth}
