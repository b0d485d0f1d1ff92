# Objects as a running cluster has them. Words between two @ are filled in for each copy.
class:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: ssd}
  provisioner: topolvm.io
  parameters: {topolvm.io/device-class: ssd}
  volumeBindingMode: WaitForFirstConsumer
node:
  apiVersion: v1
  kind: Node
  metadata:
    name: "@node@"
    uid: 11111111-0000-4000-8000-@serial@
    resourceVersion: "81234567"
    creationTimestamp: &time "2026-01-31T12:00:00Z"
    annotations:
      capacity.topolvm.io/ssd: "536870912000"
      csi.volume.kubernetes.io/nodeid: '{"topolvm.io":"@node@"}'
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: "@node@"
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: storage-16xlarge
      topology.kubernetes.io/region: west
      topology.kubernetes.io/zone: west-a
      topology.topolvm.io/node: "@node@"
  spec: {podCIDR: 10.1.2.0/24, podCIDRs: [10.1.2.0/24], providerID: "example:///west-a/@serial@"}
  status:
    addresses: [{address: 10.0.3.4, type: InternalIP}, {address: "@node@", type: Hostname}]
    allocatable: &size {cpu: "64", ephemeral-storage: "95491281146", hugepages-1Gi: "0", hugepages-2Mi: "0", memory: 263921692Ki, pods: "110"}
    capacity: *size
    conditions:
    - &pressure {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, message: kubelet has sufficient memory available, lastHeartbeatTime: *time, lastTransitionTime: *time}
    - *pressure
    - *pressure
    - {type: Ready, status: "True", reason: KubeletReady, message: kubelet is posting ready status, lastHeartbeatTime: *time, lastTransitionTime: *time}
    images:
    - &image
      names: [&digest "registry.example/shop/checkout@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", &tag "registry.example/shop/checkout:4.18.2"]
      sizeBytes: 181234567
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    - *image
    nodeInfo: {architecture: amd64, containerRuntimeVersion: "containerd://2.1.4", kernelVersion: 6.12.40, kubeletVersion: v1.34.3, operatingSystem: linux, osImage: Debian GNU/Linux 13}
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: checkout-@serial@
    generateName: checkout-
    namespace: "@namespace@"
    uid: 22222222-0000-4000-8000-@serial@
    resourceVersion: "81234567"
    creationTimestamp: *time
    annotations: {prometheus.io/port: "9090", prometheus.io/scrape: "true"}
    labels: {app.kubernetes.io/name: checkout, app.kubernetes.io/instance: "@namespace@", app.kubernetes.io/version: 4.18.2, pod-template-hash: 7d9f8b6c54}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout, controller: true, blockOwnerDeletion: true, uid: 33333333-0000-4000-8000-000000000000}]
  spec:
    containers:
    - name: checkout
      image: *tag
      imagePullPolicy: IfNotPresent
      args: [--listen=:8080, --metrics=:9090]
      env:
      - {name: MODE, value: production}
      - {name: LOG_LEVEL, value: info}
      - {name: DATABASE_URL, value: "postgres://orders.@namespace@.svc:5432/orders"}
      - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
      ports: [{containerPort: 8080, name: http, protocol: TCP}]
      readinessProbe: {failureThreshold: 3, httpGet: {path: /healthz, port: http, scheme: HTTP}, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1}
      resources: &resources {limits: {memory: 1Gi}, requests: &requests {cpu: 250m, memory: 512Mi}}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - {mountPath: /data, name: data}
      - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-x7k2p, readOnly: true}
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: "@node@"
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {runAsNonRoot: true}
    serviceAccount: checkout
    serviceAccountName: checkout
    terminationGracePeriodSeconds: 30
    tolerations:
    - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
    - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
    volumes:
    - {name: data, "@source@": {claimName: data-@serial@}}
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken: {expirationSeconds: 3607, path: token}
        - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
  status:
    conditions:
    - {type: PodReadyToStartContainers, status: "True", lastProbeTime: null, lastTransitionTime: *time}
    - {type: Initialized, status: "True", lastProbeTime: null, lastTransitionTime: *time}
    - {type: Ready, status: "True", lastProbeTime: null, lastTransitionTime: *time}
    - {type: ContainersReady, status: "True", lastProbeTime: null, lastTransitionTime: *time}
    - {type: PodScheduled, status: "True", lastProbeTime: null, lastTransitionTime: *time}
    containerStatuses:
    - name: checkout
      allocatedResources: *requests
      resources: *resources
      containerID: containerd://2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a@serial@
      image: *tag
      imageID: *digest
      lastState: {}
      ready: true
      restartCount: 0
      started: true
      state: {running: {startedAt: *time}}
    hostIP: 10.0.3.4
    phase: Running
    podIP: 10.1.2.3
    qosClass: Burstable
    startTime: *time
claim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: data-@serial@
    namespace: "@namespace@"
    uid: 44444444-0000-4000-8000-@serial@
    resourceVersion: "81234567"
    creationTimestamp: *time
    finalizers: [kubernetes.io/pvc-protection]
    annotations:
      pv.kubernetes.io/bind-completed: "yes"
      pv.kubernetes.io/bound-by-controller: "yes"
      volume.kubernetes.io/selected-node: "@node@"
      volume.kubernetes.io/storage-provisioner: topolvm.io
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, storageClassName: ssd, volumeMode: Filesystem, volumeName: pvc-44444444-0000-4000-8000-@serial@}
  status: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, phase: Bound}
volume:
  apiVersion: v1
  kind: PersistentVolume
  metadata:
    name: pvc-44444444-0000-4000-8000-@serial@
    uid: 55555555-0000-4000-8000-@serial@
    resourceVersion: "81234567"
    creationTimestamp: *time
    finalizers: [kubernetes.io/pv-protection]
    annotations: {pv.kubernetes.io/provisioned-by: topolvm.io}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 10Gi}
    claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data-@serial@, namespace: "@namespace@", uid: 44444444-0000-4000-8000-@serial@}
    csi: {driver: topolvm.io, fsType: xfs, volumeHandle: 66666666-0000-4000-8000-@serial@}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.topolvm.io/node, operator: In, values: ["@node@"]}]}]}}
    persistentVolumeReclaimPolicy: Delete
    storageClassName: ssd
    volumeMode: Filesystem
  status: {phase: Bound, lastPhaseTransitionTime: *time}
pending:
  apiVersion: v1
  kind: Pod
  metadata: {name: db-0, namespace: default, labels: {app: db}}
  spec:
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: db}}, topologyKey: kubernetes.io/hostname}]}}
    containers: [{name: db, resources: {requests: {cpu: "2", topolvm.io/capacity: "1"}}}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
pendingClaim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-0, namespace: default}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}, storageClassName: ssd}
