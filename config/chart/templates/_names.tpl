{{/*
The name that berth's own objects share, and that all others begin with. A release's
name can be too long for a Service, have dots or begin with a digit; a hash then keeps it unique.
*/}}
{{- define "berth.name" -}}
{{- if eq .Release.Name "berth" -}}
berth
{{- else if regexMatch "^[a-z][-a-z0-9]{0,39}$" .Release.Name -}}
{{ .Release.Name }}-berth
{{- else -}}
r{{ sha256sum .Release.Name | trunc 7 }}-{{ .Release.Name | replace "." "-" | trunc 31 }}-berth
{{- end -}}
{{- end }}

{{/* The name of objects that have no namespace. Neither part can have a dot, so no two releases share it. */}}
{{- define "berth.clusterName" -}}
{{ include "berth.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/*
The name of the second scheduler and of its Lease. It is unique in the cluster, and
within the 63 characters that the API server allows the source of an event.
*/}}
{{- define "berth.schedulerName" -}}
{{- $name := printf "%s-scheduler" (include "berth.name" .) -}}
{{- $qualified := printf "%s.%s" $name .Release.Namespace -}}
{{- if .Values.scheduler.name -}}
{{ .Values.scheduler.name }}
{{- else if eq .Release.Namespace "berth-system" -}}
{{ $name }}
{{- else if le (len $qualified) 63 -}}
{{ $qualified }}
{{- else -}}
{{ $name }}.{{ sha256sum .Release.Namespace | trunc 6 }}
{{- end -}}
{{- end }}

{{/* The name of the profile for jobs. If that would be too long it is empty, and the one profile looks at every node. */}}
{{- define "berth.jobsProfile" -}}
{{- $name := print (include "berth.schedulerName" .) "-jobs" -}}
{{ if le (len $name) 63 }}{{ $name }}{{ end }}
{{- end }}

{{/*
Webhooks run in the order of their configurations' names. This one comes after EKS's for Fargate, whose
pods it must leave alone, and before GKE's, which would set a schedulerName of its own.
*/}}
{{- define "berth.webhookConfigurationName" -}}
{{ if ne .Release.Name "berth" }}berth.{{ end }}{{ include "berth.clusterName" . }}
{{- end }}

{{/* Like their PriorityClass, it has one name in any release, so Helm lets only one release ask for nodes. */}}
{{- define "berth.placeholderNamespace" -}}
berth-placeholders
{{- end }}

{{/*
The names of the Deployment's Services, with spaces between. Knative makes a Service of berth's name too, and deletes it
once berth has left Knative, even if Helm has taken it over. So the release that leaves Knative gets a second name, and keeps it.
*/}}
{{- define "berth.serviceNames" -}}
{{- $name := include "berth.name" . -}}
{{- $second := print $name "-extender" -}}
{{- if dig "metadata" "ownerReferences" list (lookup "v1" "Service" .Release.Namespace $name) | toJson | contains "serving.knative.dev" -}}
{{ $second }}
{{- else if lookup "v1" "Service" .Release.Namespace $second -}}
{{ $second }} {{ $name }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "berth.serviceName" -}}
{{ ternary (include "berth.name" .) (include "berth.serviceNames" . | splitList " " | first) .Values.knative.enabled }}
{{- end }}

{{- define "berth.url" -}}
http://{{ include "berth.serviceName" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "berth.topolvmDomain" -}}
{{ ternary "topolvm.cybozu.com" "topolvm.io" .Values.useLegacy }}
{{- end }}

{{- define "berth.priorityClassName" -}}
{{ .Values.priorityClassName | default (include "berth.clusterName" .) }}
{{- end }}

{{/* The labels of berth's objects and of the second scheduler's. They are also the selectors of their pods. */}}
{{- define "berth.labels" -}}
{app.kubernetes.io/name: berth, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{- define "berth.schedulerLabels" -}}
{app.kubernetes.io/name: berth-scheduler, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{/* The metadata of one of berth's objects. It takes a list of the root and a suffix for the name. */}}
{{- define "berth.metadata" -}}
{{- $root := first . -}}
name: {{ print (include "berth.name" $root) (last .) | quote }}
namespace: {{ quote $root.Release.Namespace }}
labels: {{ include "berth.labels" $root }}
{{- end }}

{{- define "berth.schedulerMetadata" -}}
name: {{ print (include "berth.name" .) "-scheduler" | quote }}
namespace: {{ quote .Release.Namespace }}
labels: {{ include "berth.schedulerLabels" . }}
{{- end }}
