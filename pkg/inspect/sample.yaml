# The cluster that berth demo runs on: four nodes, a database that waits for its
# disk, a volume that is being made, and a CI runner with its job.
apiVersion: v1
kind: List
items:
- kind: StorageClass
  metadata: {name: fast}
  provisioner: topolvm.io
  parameters: {topolvm.io/device-class: ssd}
  volumeBindingMode: WaitForFirstConsumer

- kind: Node
  metadata:
    name: node-a
    labels: {kubernetes.io/hostname: node-a}
    annotations: {capacity.topolvm.io/ssd: "42949672960"}
  status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
- kind: Node
  metadata:
    name: node-b
    labels: {kubernetes.io/hostname: node-b}
    annotations: {capacity.topolvm.io/ssd: "128849018880"}
  status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
- kind: Node
  metadata:
    name: node-c
    labels: {kubernetes.io/hostname: node-c}
    annotations: {capacity.topolvm.io/ssd: "171798691840"}
  status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
- kind: Node
  metadata:
    name: node-d
    labels: {kubernetes.io/hostname: node-d}
    annotations: {capacity.topolvm.io/ssd: "343597383680"}
  status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}

- kind: PersistentVolumeClaim
  metadata: {namespace: default, name: data-db-0}
  spec: {storageClassName: fast, resources: {requests: {storage: 100Gi}}}
- kind: Pod
  metadata: {namespace: default, name: db-0}
  spec:
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
    containers: [{name: db, resources: {requests: {topolvm.io/capacity: "1"}}}]

- kind: PersistentVolumeClaim
  metadata:
    namespace: default
    name: data-queue-0
    annotations: {volume.kubernetes.io/selected-node: node-c}
  spec: {storageClassName: fast, resources: {requests: {storage: 80Gi}}}
- kind: Pod
  metadata: {namespace: default, name: queue-0}
  spec:
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-queue-0}}]
    containers: [{name: queue, resources: {requests: {topolvm.io/capacity: "1"}}}]

- kind: Pod
  metadata: {namespace: ci, name: runner-x7k2p}
  spec:
    nodeName: node-b
    containers:
    - name: runner
      env: [{name: ACTIONS_RUNNER_SAME_NODE_PREFERENCE, value: "true"}]
- kind: Pod
  metadata:
    namespace: ci
    name: runner-x7k2p-workflow
    labels: {runner-pod: runner-x7k2p}
