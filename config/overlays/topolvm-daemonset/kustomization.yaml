# Rolls berth into the scheduler DaemonSet of TopoLVM's Helm chart, for the release
# topolvm in topolvm-system. The chart's settings file and port stay as they are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: topolvm-system
resources:
- ../../base/rbac
- daemonset.yaml
