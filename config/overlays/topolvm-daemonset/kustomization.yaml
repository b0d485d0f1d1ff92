# Rolls berth into the scheduler DaemonSet of TopoLVM's Helm chart, for the release
# topolvm in topolvm-system. The chart's settings file and port stay as they are.
# For any other release, and to outlast helm upgrade, use config/topolvm-swap.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: topolvm-system
resources:
- ../../base/rbac
- daemonset.yaml
patches:
# With names of its own, applying or deleting this overlay leaves another berth its rights.
- target: {kind: ClusterRole|ClusterRoleBinding}
  patch: |
    - {op: replace, path: /metadata/name, value: berth-topolvm}
