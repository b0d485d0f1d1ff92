apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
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
  name: berth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
- {kind: ServiceAccount, name: berth}
---
# The only writes: the Lease and the wake object. RBAC cannot limit create by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [berth]
  verbs: [get, update]
- apiGroups: [storage.k8s.io]
  resources: [csistoragecapacities]
  verbs: [create]
- apiGroups: [storage.k8s.io]
  resources: [csistoragecapacities]
  resourceNames: [berth-wake]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
- {kind: ServiceAccount, name: berth}
