{{- if .Values.autoscaler.name }}
{{- $namespace := include "berth.placeholderNamespace" . }}
{{- $policy := include "berth.clusterName" . }}
# Deleting this namespace deletes the placeholders, whether or not berth still runs.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels: {{ merge (dict "pod-security.kubernetes.io/enforce" "restricted") (include "berth.labels" . | fromYaml) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "berth.name" . | quote }}
  namespace: {{ $namespace }}
  labels: {{ include "berth.labels" . }}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "berth.name" . | quote }}
  namespace: {{ $namespace }}
  labels: {{ include "berth.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "berth.name" . | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ include "berth.name" . | quote }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth-placeholder
  labels: {{ include "berth.labels" . }}
value: 999999999
preemptionPolicy: Never
description: Pods that never run, and ask the autoscaler for a node with local disk.
---
# A pod starts only once it has a node. This closes each way to one, for every user.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $policy }}
  labels: {{ include "berth.labels" . }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $namespace }}}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status, pods/binding, bindings]}
  variables:
  - {name: isPod, expression: "request.kind.kind == 'Pod'"}
  validations:
  - expression: variables.isPod && !has(object.spec.nodeName)
    message: a placeholder cannot be put on a node
  - expression: "!variables.isPod || object.spec.schedulerName == 'berth-placeholder'"
    message: a placeholder's schedulerName must be berth-placeholder
  # kube-scheduler would keep that node's CPU and memory from pods of a lower priority.
  - expression: "!has(object.status) || !has(object.status.nominatedNodeName)"
    message: a placeholder cannot be nominated for a node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $policy }}
  labels: {{ include "berth.labels" . }}
spec:
  policyName: {{ quote $policy }}
  validationActions: [Deny]
{{- end }}
