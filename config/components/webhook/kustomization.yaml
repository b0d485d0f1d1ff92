apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- webhook.yaml
- certificate.yaml
patches:
- path: deployment-patch.yaml
