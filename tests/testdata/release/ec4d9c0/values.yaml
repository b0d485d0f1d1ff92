# The values of the chart, with their defaults.
image:
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
replicas: 2
settings: {}
sameNode: false
useLegacy: false
waitForBerth: false
autoscaler:
  name: ""
scheduler:
  enabled: true
  name: ""
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
routing:
  pods: needed
  namespaces: []
webhook:
  timeoutSeconds: 2
  secretName: ""
  caBundle: ""
  annotations: {}
service:
  clusterIP: ""
networkPolicy:
  enabled: true
  schedulerCIDRs: []
knative:
  enabled: false
  maxReplicas: 5
monitoring:
  podMonitor: false
  alerts: false
  labels: {}
  dashboard: false
  dashboardLabels: {grafana_dashboard: "1"}
function:
  goMemLimit: 800MiB
  resources:
    requests: {cpu: 250m, memory: 200Mi}
    limits: {memory: 1Gi}
sidecar:
  goMemLimit: 350MiB
  resources:
    requests: {cpu: 100m, memory: 200Mi}
    limits: {memory: 400Mi}
env: []
volumes: []
volumeMounts: []
tolerations: []
nodeSelector: {}
priorityClassName: ""
