package tests

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/berth/berth/tests/internal/cluster"
)

// Every fault is planted in one cluster, where no scheduler or provisioner runs to mend it.
func TestDoctorFindsWhatKeepsClaimsPending(t *testing.T) {
	c := start(t)
	c.AddNodes(append(two(10, 10), Node{Name: "control"})...)
	plant := func(format string, args ...any) { c.Apply(fmt.Sprintf(format, args...)) }
	class := func(name, driver, mode string) {
		plant(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: %s}`, name, driver, mode)
	}
	class("at-once", "topolvm.io", "Immediate")
	class("silent", "zfs.csi.openebs.io", "WaitForFirstConsumer")
	class("empty", "lvm.example.com", "WaitForFirstConsumer")
	class("patchy", "lvm.example.com", "WaitForFirstConsumer")
	plant(`{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: lvm.example.com}, spec: {storageCapacity: true}}`)
	plant(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: b}, spec: {drivers: [{name: lvm.example.com, nodeID: b}]}}`)
	plant(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: control}, spec: {drivers: []}}`)
	c.Kubectl("label", "node/a", "kubernetes.io/hostname=a", "--overwrite").Expect(t, 0)
	plant(`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: a}, storageClassName: patchy, capacity: 1Gi,
  nodeTopology: {matchLabels: {kubernetes.io/hostname: a}}}`)

	c.AddPods(Pod{Name: "eager", Claims: []Claim{{Class: "at-once", GiB: 1}}}, Pod{Name: "orphan", Claims: Claims(1)},
		Pod{Name: "lost", Claims: Claims(1)}, Pod{Name: "half", Claims: Claims(5, 50)})
	c.Kubectl("annotate", "pvc/orphan-0", "volume.kubernetes.io/selected-node=gone").Expect(t, 0)
	for claim, node := range map[string]string{"lost-0": "gone", "half-0": "a"} {
		plant(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-%s}, spec: {storageClassName: ssd, capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: topolvm.io, volumeHandle: x}, claimRef: {namespace: default, name: %[1]s},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.topolvm.io/node, operator: In, values: [%s]}]}]}}}}`, claim, node)
		c.Kubectl("patch", "pvc", claim, "-p", `{"spec":{"volumeName":"pv-`+claim+`"}}`).Expect(t, 0)
	}

	dump := WriteFile(t, "dump", c.Kubectl("get", "nodes,pods,pvc,pv,sc,csidrivers,csistoragecapacities", "-A", "-o", "json").Expect(t, 0).Stdout)
	for source, newNode := range map[string]string{
		"--kubeconfig=" + c.Kubeconfig: "have no CSIStorageCapacity for StorageClass patchy, so they get none of its claims: b Fix:",
		"--snapshot=" + dump:           "whether they run lvm.example.com was not checked: b, control",
	} {
		outcome := fits(t, Run(t, "doctor", source).Expect(t, 1, newNode,
			"[problem] classes: StorageClass at-once binds at once", "[note] classes: StorageClass silent is local",
			"[problem] capacity: StorageClass empty has no CSIStorageCapacity", "default/orphan-0 (node gone)",
			"default/lost-0 (volume pv-lost-0 on node gone)", "cannot take its other claims: default/half (node a:"))
		equal(t, "a sound class is blamed", strings.Contains(outcome.Stdout, "StorageClass ssd"), false)
	}
}
