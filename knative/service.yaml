apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: berth
  labels:
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth}
      annotations:
        # A cold start would outlast kube-scheduler's patience.
        autoscaling.knative.dev/min-scale: "2"
        autoscaling.knative.dev/max-scale: "5"
        autoscaling.knative.dev/metric: concurrency
        autoscaling.knative.dev/target: "4"
        # Keeps the activator out of the request path.
        autoscaling.knative.dev/target-burst-capacity: "0"
    spec:
      serviceAccountName: berth
      enableServiceLinks: false
      # This is also the pod's grace period.
      timeoutSeconds: 60
      containers:
      - name: function
        image: berth
        args: [serve, --config=/etc/berth/berth.yaml]
        env:
        - {name: GOMEMLIMIT, value: 800MiB}
        # Knative allows one declared port in the pod.
        ports:
        - containerPort: 8000
        readinessProbe:
          httpGet: {path: /health/readiness}
          periodSeconds: 1
          timeoutSeconds: 1
          failureThreshold: 3
        livenessProbe:
          httpGet: {path: /health/liveness}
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
        - {name: settings, mountPath: /etc/berth, readOnly: true}
      - name: sidecar
        image: berth
        args: [sidecar, --config=/etc/berth/berth.yaml]
        env:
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
        volumeMounts:
        - {name: settings, mountPath: /etc/berth, readOnly: true}
      volumes:
      - name: settings
        configMap: {name: berth}
