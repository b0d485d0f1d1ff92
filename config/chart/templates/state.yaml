# The pods would create these themselves. As part of the release, they go when it is uninstalled.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
---
# It selects no node. A change to it has kube-scheduler try pending pods again.
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata:
  {{- include "berth.metadata" (list . "-wake") | nindent 2 }}
storageClassName: berth-wake
{{- if .Values.scheduler.enabled }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ include "berth.schedulerName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "berth.schedulerLabels" . }}
{{- end }}
