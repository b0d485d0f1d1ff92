apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
data:
  berth.yaml: |
    {{- include "berth.settings" . | nindent 4 }}
