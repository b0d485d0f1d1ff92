{{/* CEL that is true of a pod with a claim, or with a template for one. */}}
{{- define "berth.hasClaims" -}}
has(object.spec.volumes) && object.spec.volumes.exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral))
{{- end }}

{{/* CEL for the pods that berth is free to route, and has not. */}}
{{- define "berth.unrouted" -}}
object.spec.?nodeName.orValue('') == ''
&& object.spec.?schedulerName.orValue('default-scheduler') == 'default-scheduler'
&& object.metadata.?annotations[?'berth.local/route'].orValue('') != 'off'
{{- end }}

{{/* CEL that is false of the kinds of pod that are never routed. berth knows most of them too, but they must not wait for its answer. */}}
{{- define "berth.routable" -}}
!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
&& !object.spec.?priorityClassName.orValue('').startsWith('system-')
&& !has(object.spec.workloadRef) && !has(object.spec.schedulingGroup)
&& !object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].hasValue()
{{- /* Before 1.34 the second scheduler would ignore them, since it lacks the cluster's feature gates. */}}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
&& size(object.spec.?resourceClaims.orValue([])) == 0
{{- end }}
{{- if include "berth.onOpenShift" . }}
&& !request.namespace.startsWith('openshift-')
{{- end }}
{{- end }}

{{/* CEL for the pods that can need berth: storage pods, job pods, runners, and the dry run of `berth doctor`. */}}
{{- define "berth.canNeedBerth" -}}
{{ include "berth.hasClaims" . }}
|| has(object.metadata.labels) && 'runner-pod' in object.metadata.labels
|| object.spec.containers.exists(c, has(c.env) && c.env.exists(e, e.name in ['ACTIONS_RUNNER_SAME_NODE_PREFERENCE', 'ACTIONS_RUNNER_CONTAINER_HOOKS']))
|| has(object.metadata.annotations) && ['berth.local/job-requests', 'berth.local/status'].exists(key, key in object.metadata.annotations)
{{- end }}

{{/* What the webhook's entries have in common. It ends in a list of conditions, to which each adds its own. */}}
{{- define "berth.webhook" -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {namespace: {{ quote .Release.Namespace }}, name: {{ print (include "berth.name" .) "-webhook" | quote }}, path: /mutate}
  {{- with include "berth.caBundle" . }}
  caBundle: {{ quote . }}
  {{- end }}
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
sideEffects: None
# A later webhook may add a volume.
reinvocationPolicy: IfNeeded
rules:
- {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
{{- $selector := .Values.routing.namespaceSelector | default dict }}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels: {{ include "berth.texts" . }}
  {{- end }}
  matchExpressions:
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
  - {key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}
  {{- range $selector.matchExpressions }}
  - {{ toJson . }}
  {{- end }}
  {{- with .Values.routing.namespaces }}
  - key: kubernetes.io/metadata.name
    operator: In
    values:
    {{- range . }}
    - {{ include "berth.text" . | quote }}
    {{- end }}
  {{- end }}
# berth and its scheduler must start without each other. Their namespace may hold other pods.
objectSelector:
  matchExpressions:
  - {key: app.kubernetes.io/name, operator: NotIn, values: [berth, berth-scheduler]}
matchConditions:
- name: routable
  expression: |-
    {{- include "berth.routable" . | nindent 4 }}
{{- end }}
