{{- $metadata := include "berth.metadata" (list . "") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{ include "berth.labels" . }}
  podMetricsEndpoints:
  {{- if .Values.knative.enabled }}
  # The metrics port cannot be declared, so this takes the function's one port and changes the number.
  - port: user-port
    relabelings:
    - {action: replace, sourceLabels: [__address__], regex: '(.+):\d+', replacement: "${1}:9253", targetLabel: __address__}
  {{- else }}
  - port: metrics
  {{- end }}
{{- if .Values.scheduler.enabled }}
{{- $relay := include "berth.schedulerMetadata" . | fromYaml }}
{{- $_ := merge $relay.labels .Values.monitoring.labels }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $relay | nindent 2 }}
spec:
  selector:
    matchLabels: {{ include "berth.schedulerLabels" . }}
  podMetricsEndpoints:
  - port: relay
{{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $dashboard := include "berth.metadata" (list . "-dashboard") | fromYaml }}
{{- $_ := merge $dashboard.labels .Values.monitoring.dashboardLabels }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $dashboard | nindent 2 }}
data:
  {{- /* Grafana's sidecar writes every ConfigMap's keys into one folder. */}}
  {{ print (include "berth.clusterName" .) ".json" | quote }}: {{ .Files.Get "dashboard.json" | toJson }}
{{- end }}
