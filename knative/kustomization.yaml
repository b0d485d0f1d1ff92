# berth as a Knative Service. It needs none of Knative's feature flags.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- ../config/base
- service.yaml
patches:
# queue-proxy, which Knative adds to the pod, meets the restricted standard only from Serving 1.12 on.
- patch: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: berth-system
      labels:
        pod-security.kubernetes.io/enforce: baseline
