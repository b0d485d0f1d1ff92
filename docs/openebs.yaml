# A small cluster with OpenEBS LVM, cut down from what kubectl get prints. audit.md goes through it.
{kind: CSIDriver, metadata: {name: local.csi.openebs.io}, spec: {storageCapacity: true}}
---
kind: StorageClass
metadata: {name: lvm}
provisioner: local.csi.openebs.io
parameters: {storage: lvm, volgroup: data}
volumeBindingMode: WaitForFirstConsumer
---
{kind: Node, metadata: {name: node-a, labels: {openebs.io/nodename: node-a}}, status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}}
---
{kind: CSIStorageCapacity, metadata: {namespace: openebs, name: node-a}, storageClassName: lvm, capacity: 100Gi, nodeTopology: {matchLabels: {openebs.io/nodename: node-a}}}
---
{kind: Node, metadata: {name: node-b, labels: {openebs.io/nodename: node-b}}, status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}}}
---
{kind: CSIStorageCapacity, metadata: {namespace: openebs, name: node-b}, storageClassName: lvm, capacity: 70Gi, nodeTopology: {matchLabels: {openebs.io/nodename: node-b}}}
---
{kind: PersistentVolumeClaim, metadata: {name: data-db-0}, spec: {storageClassName: lvm, resources: {requests: {storage: 60Gi}}}}
---
{kind: PersistentVolumeClaim, metadata: {name: wal-db-0}, spec: {storageClassName: lvm, resources: {requests: {storage: 60Gi}}}}
---
kind: Pod
metadata: {name: db-0}
spec:
  schedulerName: berth-scheduler
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: data-db-0}}
  - {name: wal, persistentVolumeClaim: {claimName: wal-db-0}}
