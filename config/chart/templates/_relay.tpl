{{- define "berth.relayAddress" -}}
127.0.0.1:9254
{{- end }}

{{/* The relay's container, for the second scheduler's pod. */}}
{{- define "berth.relay" -}}
{{- $relay := .Values.relay | default dict -}}
name: relay
args:
- relay
- --listen={{ include "berth.relayAddress" . }}
- --metrics-listen=:9255
- --upstream={{ include "berth.url" . }}
- --outage-grace={{ ternary "forever" (dig "outageGrace" "2m" $relay) .Values.waitForBerth }}
{{ include "berth.image" . }}
env:
# The root file system is read-only, and a request of over 1 MiB goes into a temporary file.
- {name: TMPDIR, value: /dev/shm}
{{- if include "berth.tokenSecret" . }}
- {{ include "berth.tokenEnv" . }}
volumeMounts:
- {{ include "berth.tokenMount" . }}
{{- end }}
ports:
- {name: relay, containerPort: 9255}
readinessProbe:
  httpGet: {path: /health/readiness, port: relay}
livenessProbe:
  httpGet: {path: /health/liveness, port: relay}
  periodSeconds: 2
  timeoutSeconds: 2
resources: {{ toJson ($relay.resources | default dict) }}
{{ include "berth.securityContext" . }}
{{- end }}
