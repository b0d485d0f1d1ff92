# For a parent chart, which can name it in its dependency's condition. This chart does not read it.
enabled: true

image:
  # Where `make push` put the image. This is the only value that must be set.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which pins the image whatever the tag says.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace. The second scheduler uses them too.
  pullSecrets: []

replicas: 2

# berth's settings file, for example {scoring: binpack, divisors: {ssd: 2}}.
# Divisors and scorings are reloaded in place. A change of any other key rolls the pods.
# The chart itself sets the addresses, the feed, the Leases and the routing.
settings: {}

# Job pods prefer their runner's node, unless the runner or the job says otherwise.
sameNode: false
# For a TopoLVM that uses the topolvm.cybozu.com names.
useLegacy: false

# While no replica answers, pods with claims wait for as long as it takes, whatever relay.outageGrace says.
# The API server then refuses to create them, and their controllers try again.
waitForBerth: false

autoscaler:
  # karpenter or cluster-autoscaler, to have it add nodes for pods that lack only local disk. Empty is off.
  name: ""

# The second kube-scheduler, and the webhook that routes pods to it.
scheduler:
  # Turn this off if the cluster's own kube-scheduler will call berth.
  enabled: true
  # The schedulerName of routed pods. If empty, it is made from the release's name and namespace.
  name: ""
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    # The cluster's version if empty.
    tag: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # Fill nodes rather than spread pods (MostAllocated), as pools that scale down need.
  packing: false
  # Its requests a second to the API server. Each pod takes one, and each claim one more.
  qps: 500
  # More flags for kube-scheduler, such as [--v=4].
  extraArgs: []

# The relay, which runs beside the second scheduler and passes its calls on to berth.
relay:
  # How long pods with claims wait for a berth that is out of reach, before they are placed without it.
  outageGrace: 2m
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 128Mi}

# The token that the relay shows to berth.
token:
  # Whether berth refuses calls without it: true, false, or auto. With auto it does so if there is
  # a second scheduler, but on an upgrade only once that scheduler sends the token.
  required: auto
  # A Secret of your own with the key "token", in place of the one that Helm makes.
  # If you set webhook.secretName, set this too: a new install then gets none unless required is true.
  secretName: ""

routing:
  # "all" routes every pod, so that one scheduler fills the nodes. "none" stops routing, and keeps the scheduler for
  # the pods that it has. "needed" routes storage pods, runners and jobs, and is for nodes that a taint keeps apart.
  pods: all
  # The namespaces whose pods are routed. Empty means all but the system's: to route none, set pods to "none".
  namespaces: []
  # A label selector that they must match too, such as {matchLabels: {berth: enabled}}.
  namespaceSelector: {}

webhook:
  timeoutSeconds: 2
  # A kubernetes.io/tls Secret of your own, in place of the one that Helm makes.
  secretName: ""
  # The PEM of the CA that signed it. Leave it empty if an annotation has it injected.
  caBundle: ""
  # For the MutatingWebhookConfiguration, such as cert-manager.io/inject-ca-from.
  annotations: {}

service:
  # A fixed address for a kube-scheduler on the host network, which does not use cluster DNS.
  clusterIP: ""

networkPolicy:
  enabled: true
  # With scheduler.enabled=false: where kube-scheduler calls from. If empty, the extender's port is open.
  schedulerCIDRs: []

# A Knative Service in place of the Deployment. It scales from `replicas` to `maxReplicas`.
knative:
  enabled: false
  maxReplicas: 5

# Objects for the Prometheus Operator and Grafana.
monitoring:
  podMonitor: false
  alerts: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # A ConfigMap with the dashboard, and the labels by which Grafana's sidecar selects it.
  dashboard: false
  dashboardLabels: {grafana_dashboard: "1"}

# GOMEMLIMIT should stay at about four fifths of each memory limit.
function:
  goMemLimit: 800MiB
  resources:
    # The limit has room for 512 MiB of request bodies on top of the snapshot.
    requests: {cpu: 250m, memory: 200Mi}
    limits: {memory: 1Gi}
sidecar:
  goMemLimit: 350MiB
  resources:
    requests: {cpu: 100m, memory: 200Mi}
    limits: {memory: 400Mi}

# For both of berth's containers, in the form of a pod spec.
env: []
volumes: []
volumeMounts: []

# For berth's pods and the second scheduler's.
podLabels: {}
podAnnotations: {}
# Likewise. Knative takes tolerations and a
# nodeSelector only with its feature flags, and its pods get no priority.
tolerations: []
nodeSelector: {}
# If empty, the chart makes a PriorityClass with the highest value that is not the system's.
priorityClassName: ""
