{{- /*
The pods make these objects themselves, and so can those of a release that has just been uninstalled. Helm
would then fail to create them, so they are hooks, which do nothing but have them deleted at an uninstall.
One that an older chart has made stays a part of the release, since Helm would otherwise delete it under the pods.
*/}}
{{- $name := include "berth.name" . }}
{{- $labels := include "berth.labels" . }}
{{- $objects := list (list "coordination.k8s.io/v1" "Lease" $name $labels) (list "storage.k8s.io/v1" "CSIStorageCapacity" (print $name "-wake") $labels) }}
{{- if .Values.scheduler.enabled }}
{{- $objects = append $objects (list "coordination.k8s.io/v1" "Lease" (include "berth.schedulerName" .) (include "berth.schedulerLabels" .)) }}
{{- end }}
{{- range $objects }}
{{- $kind := index . 1 }}
{{- $existing := lookup (first .) $kind $.Release.Namespace (index . 2) }}
---
apiVersion: {{ first . }}
kind: {{ $kind }}
metadata:
  name: {{ index . 2 | quote }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ last . }}
  {{- if ne (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) $.Release.Name }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
{{- if eq $kind "CSIStorageCapacity" }}
# It selects no node. A change to it has kube-scheduler try pending pods again.
storageClassName: berth-wake
{{- end }}
{{- end }}
