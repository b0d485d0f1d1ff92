# Replicas behind a Service, autoscaled.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- ../../base
- deployment.yaml
- service.yaml
- scaling.yaml
- quota.yaml
