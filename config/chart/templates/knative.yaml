{{- if .Values.knative.enabled }}
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: {{ include "berth.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ set (include "berth.labels" . | fromYaml) "networking.knative.dev/visibility" "cluster-local" | toJson }}
spec:
  template:
    metadata:
      labels: {{ include "berth.labels" . }}
      annotations:
        {{- include "berth.checksums" . | nindent 8 }}
        # A cold start would outlast kube-scheduler's patience.
        autoscaling.knative.dev/min-scale: {{ quote .Values.replicas }}
        autoscaling.knative.dev/max-scale: {{ quote .Values.knative.maxReplicas }}
        autoscaling.knative.dev/metric: concurrency
        autoscaling.knative.dev/target: "4"
        # Keeps the activator out of the request path.
        autoscaling.knative.dev/target-burst-capacity: "0"
    spec:
      # This is also the pod's grace period.
      timeoutSeconds: 60
      {{- include "berth.podSpec" . | nindent 6 }}
{{- end }}
