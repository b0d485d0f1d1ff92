# What every way of running berth in its own namespace needs. It has no workload.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- namespace.yaml
- rbac
- settings.yaml
- network-policy.yaml
- knative-policy.yaml
