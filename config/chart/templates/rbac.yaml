{{- $name := include "berth.name" . }}
{{- $clusterName := include "berth.clusterName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $clusterName }}
  labels: {{ include "berth.labels" . }}
rules:
- apiGroups: [""]
  resources: [nodes, pods, persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csistoragecapacities]
  verbs: [list, watch]
# These find the node of a snapshot that a claim restores.
- apiGroups: [snapshot.storage.k8s.io]
  resources: [volumesnapshots, volumesnapshotcontents]
  verbs: [list, watch]
- apiGroups: [topolvm.io, topolvm.cybozu.com]
  resources: [logicalvolumes]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $clusterName }}
  labels: {{ include "berth.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $clusterName }}}
subjects:
- {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
---
# The only writes: the Lease and the wake object. The right to create them, which RBAC
# cannot limit by name, is for tools such as Argo CD that leave Leases out.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $name }}]
  verbs: [get, update]
- apiGroups: [storage.k8s.io]
  resources: [csistoragecapacities]
  verbs: [create]
- apiGroups: [storage.k8s.io]
  resources: [csistoragecapacities]
  resourceNames: [{{ print $name "-wake" | quote }}]
  verbs: [patch]
{{- if .Values.scheduler.enabled }}
# Pods are routed only while the second scheduler renews its Lease.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "berth.schedulerName" . | quote }}]
  verbs: [get]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "berth.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
- {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote .Release.Namespace }}}
