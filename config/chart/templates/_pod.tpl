{{/* The spec of berth's pods, for the Deployment and for Knative, which refuses some fields. */}}
{{- define "berth.podSpec" -}}
{{- $knative := .Values.knative.enabled -}}
{{- $webhook := .Values.scheduler.enabled -}}
{{- $token := include "berth.tokenRequired" . -}}
serviceAccountName: {{ include "berth.name" . | quote }}
enableServiceLinks: false
{{- include "berth.placement" . }}
{{- if not $knative }}
priorityClassName: {{ include "berth.priorityClassName" . | quote }}
topologySpreadConstraints: {{ include "berth.spread" (include "berth.labels" .) }}
{{- end }}
containers:
- name: function
  args: [serve, --config=/etc/berth/berth.yaml]
  {{- include "berth.container" (list . .Values.function) | nindent 2 }}
  env:
  {{- include "berth.env" (list . .Values.function) | nindent 2 }}
  {{- if $webhook }}
  - {name: BERTH_WEBHOOK_LISTEN, value: ":9443"}
  - {name: BERTH_TLS_CERT_FILE, value: /etc/berth-tls/tls.crt}
  - {name: BERTH_TLS_KEY_FILE, value: /etc/berth-tls/tls.key}
  {{- end }}
  {{- if $token }}
  - {{ include "berth.tokenEnv" . }}
  {{- end }}
  {{- if $knative }}
  {{- /* Knative allows one declared port in the pod. The others work without being declared. */}}
  ports:
  - containerPort: 8000
  readinessProbe:
    httpGet: {path: /health/readiness}
    periodSeconds: 1
    timeoutSeconds: 1
    failureThreshold: 3
  livenessProbe:
    httpGet: {path: /health/liveness}
    timeoutSeconds: 5
  {{- else }}
  ports:
  - {name: http, containerPort: 8000}
  - {name: metrics, containerPort: 9253}
  {{- if $webhook }}
  - {name: webhook, containerPort: 9443}
  {{- end }}
  readinessProbe:
    httpGet: {path: /health/readiness, port: http}
    periodSeconds: 2
  livenessProbe:
    httpGet: {path: /health/liveness, port: http}
    timeoutSeconds: 5
  {{- end }}
  volumeMounts:
  {{- include "berth.volumeMounts" . | nindent 2 }}
  {{- if $webhook }}
  - {name: tls, mountPath: /etc/berth-tls, readOnly: true}
  {{- end }}
  {{- if $token }}
  - {{ include "berth.tokenMount" . }}
  {{- end }}
- name: sidecar
  args: [sidecar, --config=/etc/berth/berth.yaml]
  {{- include "berth.container" (list . .Values.sidecar) | nindent 2 }}
  env:
  {{- include "berth.env" (list . .Values.sidecar) | nindent 2 }}
  volumeMounts:
  {{- include "berth.volumeMounts" . | nindent 2 }}
volumes:
- name: settings
  configMap: {name: {{ include "berth.name" . | quote }}}
{{- if $webhook }}
- name: tls
  secret: {secretName: {{ .Values.webhook.secretName | default (print (include "berth.name" .) "-webhook") | quote }}}
{{- end }}
{{- if $token }}
- {{ include "berth.tokenVolume" . }}
{{- end }}
{{- range .Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The annotations that roll berth's pods when something changes that they would not pick up at once. */}}
{{- define "berth.checksums" -}}
checksum/settings: {{ include "berth.settingsChecksum" . | quote }}
{{- if .Values.scheduler.enabled }}
checksum/certificate: {{ include "berth.caBundle" . | sha256sum | quote }}
{{- end }}
{{- end }}

{{- define "berth.knativeAnnotations" -}}
{{ include "berth.checksums" . }}
# A cold start would outlast kube-scheduler's patience.
autoscaling.knative.dev/min-scale: {{ quote .Values.replicas }}
autoscaling.knative.dev/max-scale: {{ quote .Values.knative.maxReplicas }}
autoscaling.knative.dev/metric: concurrency
autoscaling.knative.dev/target: "4"
# Keeps the activator out of the request path.
autoscaling.knative.dev/target-burst-capacity: "0"
{{- end }}

{{/* What berth's two containers have in common. This and berth.env take a list of the root and the container's values. */}}
{{- define "berth.container" -}}
{{- $root := first . -}}
{{ include "berth.image" $root }}
resources: {{ toJson (last .).resources }}
{{ include "berth.securityContext" . }}
{{- if not $root.Values.knative.enabled }}
{{- /* Both containers go on while the Service drops the pod. */}}
lifecycle:
  preStop: {sleep: {seconds: 5}}
{{- end }}
{{- end }}

{{- define "berth.env" -}}
{{- $values := (first .).Values -}}
- {name: GOMEMLIMIT, value: {{ quote (last .).goMemLimit }}}
{{- if $values.sameNode }}
- {name: ACTIONS_RUNNER_SAME_NODE_PREFERENCE, value: "true"}
{{- end }}
{{- if $values.useLegacy }}
- {name: USE_LEGACY, value: "true"}
{{- end }}
{{- range $values.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "berth.volumeMounts" -}}
- {name: settings, mountPath: /etc/berth, readOnly: true}
{{- range .Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* A value that may have been read as a number, without the exponent that Helm would give a long one. */}}
{{- define "berth.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* A map of labels or annotations, whose values may have been read as numbers or booleans. */}}
{{- define "berth.texts" -}}
{{- $texts := dict -}}
{{- range $key, $value := . -}}
{{- $_ := set $texts $key (include "berth.text" $value) -}}
{{- end -}}
{{ toJson $texts }}
{{- end }}

{{/* The rest is shared with the second scheduler's pods. This takes a list of the root, and the pod's own labels and annotations as YAML. */}}
{{- define "berth.podMetadata" -}}
{{- $values := (first .).Values -}}
labels: {{ merge (index . 1 | fromYaml) (include "berth.texts" $values.podLabels | fromJson) | toJson }}
annotations: {{ merge (index . 2 | fromYaml) (include "berth.texts" $values.podAnnotations | fromJson) | toJson }}
{{- end }}

{{- define "berth.image" -}}
{{- $image := .Values.image -}}
image: {{ print $image.repository ":" (include "berth.text" ($image.tag | default .Chart.AppVersion)) (empty $image.digest | ternary "" "@") $image.digest | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "berth.securityContext" -}}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "berth.placement" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* These two take the pods' labels. */}}
{{- define "berth.spread" -}}
[{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ . }}}}]
{{- end }}

{{- define "berth.disruptionBudget" -}}
maxUnavailable: 1
unhealthyPodEvictionPolicy: AlwaysAllow
selector:
  matchLabels: {{ . }}
{{- end }}
