# The Deployment, and the same-node webhook. It needs cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- ../deployment
components:
- ../../components/webhook
