apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
- deployment.yaml
# scheduler.yaml is the output of:
#   berth scheduler-config --url http://berth.berth-system.svc --scheduler-name berth-scheduler --same-node
configMapGenerator:
- name: berth-scheduler-config
  files: [scheduler.yaml]
