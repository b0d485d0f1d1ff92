# Some clusters, GKE among them, admit a critical priority outside kube-system only under a quota.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: berth-critical-pods
spec:
  hard: {pods: "20"}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
