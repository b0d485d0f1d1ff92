apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
spec:
  {{- include "berth.disruptionBudget" (include "berth.labels" .) | nindent 2 }}
{{- if and (not .Values.priorityClassName) (or .Values.scheduler.enabled (not .Values.knative.enabled)) }}
---
# Some clusters admit system-cluster-critical outside kube-system only under a ResourceQuota,
# which would also count the pods of others in this namespace. This class needs none.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "berth.clusterName" . | quote }}
  labels: {{ include "berth.labels" . }}
value: 1000000000
description: berth and its scheduler, on which the placing of other pods depends.
{{- end }}
