package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/inspect"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

const (
	lvm      = "local.csi.openebs.io"
	lvmKey   = "openebs.io/nodename"
	hostname = "kubernetes.io/hostname"
)

func node(name string, labelKeys ...string) string {
	labels := ""
	for _, key := range labelKeys {
		labels += key + ": " + name + ", "
	}
	return fmt.Sprintf("---\nkind: Node\nmetadata: {name: %s, labels: {%s}}\n", name, labels)
}

func driver(tracks bool) string {
	return fmt.Sprintf("---\nkind: CSIDriver\nmetadata: {name: %s}\nspec: {storageCapacity: %v}\n", lvm, tracks)
}

func capacity(key, node string) string {
	return fmt.Sprintf("---\nkind: CSIStorageCapacity\nmetadata: {name: %s}\nstorageClassName: fast\ncapacity: 10Gi\nnodeTopology: {matchLabels: {%s: %[1]s}}\n", node, key)
}

func claim(name, size, selected string) string {
	return fmt.Sprintf("---\nkind: PersistentVolumeClaim\nmetadata: {name: %s, annotations: {volume.kubernetes.io/selected-node: %q}}\n"+
		"spec: {storageClassName: fast, resources: {requests: {storage: %s}}}\n", name, selected, size)
}

func volume(name, key, value string) string {
	return fmt.Sprintf("---\nkind: PersistentVolume\nmetadata: {name: pv-%s}\nspec: {storageClassName: fast, claimRef: {namespace: default, name: %[1]s, uid: u}, "+
		"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}\n", name, key, value)
}

func bound(name, key, value string) string {
	return fmt.Sprintf("---\nkind: PersistentVolumeClaim\nmetadata: {name: %s}\nspec: {storageClassName: fast, volumeName: pv-%[1]s}\n", name) + volume(name, key, value)
}

func TestStorageChecks(t *testing.T) {
	const pod = "---\nkind: Pod\nmetadata: {name: db}\n" +
		"spec: {volumes: [{name: x, persistentVolumeClaim: {claimName: data}}, {name: z, persistentVolumeClaim: {claimName: log}}]}\n"
	nodes := node("a", lvmKey, hostname) + node("b", lvmKey, hostname) + node("control", hostname)
	tracked := nodes + class(lvm) + driver(true)
	sound := tracked + capacity(lvmKey, "a") + capacity(lvmKey, "b")
	immediate := strings.ReplaceAll(sound, "WaitForFirstConsumer", "Immediate")
	settled := sound + bound("data", lvmKey, "a") + bound("log", lvmKey, "a") + pod
	for name, tc := range map[string]struct {
		snapshot string
		ok       bool
		want     string
	}{
		"sound classes":                {settled, true, "[ok] classes"},
		"sound capacity":               {settled, true, "[ok] capacity"},
		"a dump that has each twice":   {settled + settled, true, "[ok] capacity"},
		"a claim that was bound since": {sound + claim("data", "1Gi", "gone") + bound("data", lvmKey, "a"), true, "[ok] lost"},
		"a class that was replaced":    {immediate + settled, true, "[ok] classes"},
		"sound volumes":                {settled, true, "[ok] lost: no claim or volume is tied to a deleted node [ok] provisioning"},
		"immediate and unused":         {immediate, true, "[note] classes: StorageClass fast binds at once"},
		"immediate and awaited":        {immediate + bound("data", lvmKey, "a") + pod, false, "are pending: default/data"},
		"a driver that is silent":      {nodes + class(lvm) + driver(false), true, "its driver " + lvm + " publishes no free space"},
		"local by its volumes":         {nodes + class("rancher.io/local-path") + driver(false) + volume("x", hostname, "a"), true, "rancher.io/local-path publishes no free space"},
		"a dump without drivers":       {nodes + class(lvm), true, "was not checked: the dump has no CSIDriver. Add what is missing: kubectl get csidrivers"},
		"no capacity at all":           {tracked, false, "StorageClass fast has no CSIStorageCapacity"},
		"a new node":                   {tracked + capacity(lvmKey, "a"), false, "so they get none of its claims: b Fix"},
		"a node that is ruled out":     {nodes + driver(true) + capacity(lvmKey, "a") + class(lvm) + "allowedTopologies: [{matchLabelExpressions: [{key: " + lvmKey + ", values: [a]}]}]", true, "[ok] capacity"},
		"a label that all have":        {tracked + capacity(hostname, "a"), true, "was not checked: b, control"},
		"a deleted selected node":      {sound + claim("data", "1Gi", "gone"), false, "has been deleted: default/data (node gone) Fix: No data is lost"},
		"a volume's node is gone":      {sound + bound("data", lvmKey, "gone"), false, "default/data (volume pv-data on node gone) Fix: Unless that node comes back with its disk, the data is lost"},
		"TopoLVM's, likewise":          {sound + bound("data", "topology.topolvm.io/node", "gone"), false, "on node gone"},
		"that, unclaimed":              {sound + volume("data", lvmKey, "gone"), true, "no claim was found for them: pv-data (node gone)"},
		"a zone without nodes":         {sound + bound("data", "topology.kubernetes.io/zone", "west"), true, "[ok] lost"},
		"a dump without volumes":       {sound + claim("data", "1Gi", "a"), true, "[note] lost: not all claims and volumes were checked"},
		"half, with no room":           {sound + bound("data", lvmKey, "a") + claim("log", "20Gi", "") + pod, false, "cannot take its other claims: default/db (node a: "},
		"half, with room":              {sound + bound("data", lvmKey, "a") + claim("log", "5Gi", "") + pod, true, "still to come: default/db (node a)"},
		"on two nodes":                 {sound + bound("data", lvmKey, "a") + bound("log", lvmKey, "b") + pod, false, "no node can run them: default/db (a, b)"},
	} {
		s := &settings.Settings{Snapshot: write(t, tc.snapshot)}
		e := &examination{Options: Options{Settings: s, Cluster: must(inspect.Load(t.Context(), s))}, domain: placement.CurrentDomain}
		e.checkStorage()
		expect(t, name, &e.Report, tc.ok, tc.want)
	}
}
