{{- if not .Values.knative.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "berth.labels" . }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      {{- include "berth.podMetadata" (list . (include "berth.labels" .) (include "berth.checksums" .)) | nindent 6 }}
    spec:
      {{- include "berth.podSpec" . | nindent 6 }}
{{- range $index, $name := include "berth.serviceNames" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ include "berth.labels" $ }}
spec:
  {{- if and $.Values.service.clusterIP (eq $index 0) }}
  clusterIP: {{ quote $.Values.service.clusterIP }}
  {{- end }}
  selector: {{ include "berth.labels" $ }}
  ports:
  - {name: http, port: 80, targetPort: http}
  - {name: metrics, port: 9253, targetPort: metrics}
{{- end }}
{{- end }}
