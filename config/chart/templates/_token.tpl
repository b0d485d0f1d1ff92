{{/*
The name of the Secret with the extender's token, or nothing. Whoever brings a certificate wants every
rendering to be the same, so the chart then makes a token only if it is asked to, or has one already.
*/}}
{{- define "berth.tokenSecret" -}}
{{- $token := .Values.token | default dict -}}
{{- if $token.secretName -}}
{{ $token.secretName }}
{{- else if or (not .Values.webhook.secretName) (eq (toString $token.required) "true") (include "berth.ownsToken" .) -}}
{{ include "berth.name" . }}-token
{{- end -}}
{{- end }}

{{/* "true" if the cluster has a token that this release has made. */}}
{{- define "berth.ownsToken" -}}
{{- $secret := lookup "v1" "Secret" .Release.Namespace (print (include "berth.name" .) "-token") -}}
{{ if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret) .Release.Name }}true{{ end }}
{{- end }}

{{/*
"true" if berth is to refuse calls without the token. An upgrade replaces berth and its scheduler side by side,
so by default that waits until the scheduler in the cluster sends it. An older one would go on without berth.
*/}}
{{- define "berth.tokenRequired" -}}
{{- $required := toString (dig "required" "auto" (.Values.token | default dict)) -}}
{{- if ne $required "auto" -}}
{{ if eq $required "true" }}true{{ end }}
{{- else if and .Values.scheduler.enabled (include "berth.tokenSecret" .) -}}
{{- $scheduler := lookup "apps/v1" "Deployment" .Release.Namespace (print (include "berth.name" .) "-scheduler") -}}
{{- $sent := .Release.IsInstall -}}
{{- range dig "spec" "template" "spec" "volumes" list $scheduler -}}
{{- $sent = or $sent (eq .name "berth-token") -}}
{{- end -}}
{{ if $sent }}true{{ end }}
{{- end -}}
{{- end }}

{{- define "berth.tokenEnv" -}}
{name: BERTH_EXTENDER_TOKEN_FILE, value: /etc/berth-token/token}
{{- end }}

{{- define "berth.tokenMount" -}}
{name: berth-token, mountPath: /etc/berth-token, readOnly: true}
{{- end }}

{{- define "berth.tokenVolume" -}}
{name: berth-token, secret: {secretName: {{ include "berth.tokenSecret" . | quote }}}}
{{- end }}
