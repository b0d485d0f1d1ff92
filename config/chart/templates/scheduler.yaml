{{- if .Values.scheduler.enabled }}
{{- $name := print (include "berth.name" .) "-scheduler" }}
{{- $labels := include "berth.schedulerLabels" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.schedulerMetadata" . | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "berth.schedulerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.schedulerMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels: {{ $labels }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      {{- $checksum := printf "checksum/config: %q" (include "berth.schedulerConfig" . | sha256sum) }}
      {{- include "berth.podMetadata" (list . $labels $checksum) | nindent 6 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      {{- include "berth.placement" . | replace "\n" "\n      " }}
      priorityClassName: {{ include "berth.priorityClassName" . | quote }}
      topologySpreadConstraints: {{ include "berth.spread" $labels }}
      {{- if not (include "berth.onOpenShift" .) }}
      # kube-scheduler's image names no user. OpenShift assigns one itself, and refuses any other.
      securityContext: {runAsUser: 65532}
      {{- end }}
      containers:
      - name: kube-scheduler
        image: {{ include "berth.schedulerImage" . | quote }}
        command: [kube-scheduler]
        args:
        - --config=/etc/scheduler/scheduler.yaml
        - --authentication-skip-lookup
        {{- /* The flag is deprecated, and a later kube-scheduler that lacked it would not start. */}}
        {{- if semverCompare "<1.38.0-0" .Capabilities.KubeVersion.Version }}
        # No event wakes a pod that only berth's /preempt refused, so it waits for this.
        - --pod-max-in-unschedulable-pods-duration=1m
        {{- end }}
        {{- range .Values.scheduler.extraArgs }}
        - {{ quote . }}
        {{- end }}
        readinessProbe:
          httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
        # This is the relay's port. A scheduler whose relay stays down places no pod, so it must give up its Lease.
        livenessProbe:
          httpGet: {path: /health/liveness, port: 9255}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 4
        resources: {{ toJson .Values.scheduler.resources }}
        {{- include "berth.securityContext" . | nindent 8 }}
        volumeMounts:
        - {name: config, mountPath: /etc/scheduler, readOnly: true}
      - {{ include "berth.relay" . | indent 8 | trim }}
      volumes:
      - name: config
        configMap: {name: {{ quote $name }}}
      {{- if include "berth.tokenSecret" . }}
      - {{ include "berth.tokenVolume" . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.schedulerMetadata" . | nindent 2 }}
spec:
  {{- include "berth.disruptionBudget" $labels | nindent 2 }}
{{- end }}
