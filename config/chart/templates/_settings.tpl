{{/* berth's settings file: the user's keys, and those that tie it to the chart's other objects. */}}
{{- define "berth.settings" -}}
{{- $prefix := printf "%s/%s" .Release.Namespace (include "berth.name" .) -}}
{{- $settings := dict "feed" "sidecar" "lease" $prefix "wake-object" (print $prefix "-wake") "metrics-listen" ":9253" -}}
{{- if .Values.scheduler.enabled -}}
{{- $scheduler := include "berth.schedulerName" . -}}
{{- $settings = merge $settings (dict "route-to" $scheduler "route-pods" .Values.routing.pods "route-lease" (printf "%s/%s" .Release.Namespace $scheduler)) -}}
{{- with include "berth.jobsProfile" . -}}
{{- $_ := set $settings "route-jobs-to" . -}}
{{- end -}}
{{- end -}}
{{- with .Values.autoscaler.name -}}
{{- $settings = merge $settings (dict "autoscaler" . "placeholder-namespace" (include "berth.placeholderNamespace" $)) -}}
{{- end -}}
{{- range $key, $value := .Values.settings -}}
{{- /* Helm has read a bare off as false. */ -}}
{{- $_ := set $settings $key (ternary "off" $value (kindIs "bool" $value)) -}}
{{- end -}}
{{ toYaml $settings }}
{{- end }}

{{/* A checksum of the settings that berth reads only when it starts. */}}
{{- define "berth.settingsChecksum" -}}
{{ omit (include "berth.settings" . | fromYaml) "scoring" "scorings" "default-divisor" "divisors" "disk-sizes" "headroom" "drivers" | toJson | sha256sum }}
{{- end }}
