# berth as a Knative Service. It needs none of Knative's feature flags.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- ../config/base
- service.yaml
- network-policy.yaml
patches:
# queue-proxy, which Knative adds to the pod, does not always meet the restricted standard.
- patch: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: berth-system
      labels:
        pod-security.kubernetes.io/enforce: baseline
