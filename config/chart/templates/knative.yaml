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
      {{- include "berth.podMetadata" (list . (include "berth.labels" .) (include "berth.knativeAnnotations" .)) | nindent 6 }}
    spec:
      # This is also the pod's grace period.
      timeoutSeconds: 60
      {{- include "berth.podSpec" . | nindent 6 }}
{{- end }}
