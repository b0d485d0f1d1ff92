# The Deployment, and a kube-scheduler of its own for clusters whose scheduler cannot be configured.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth-system
resources:
- ../deployment
components:
- ../../components/second-scheduler
