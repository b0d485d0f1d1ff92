package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// topolvmFiles is the paths of the tools of the module tests/topolvm, and of TopoLVM's CRD.
type topolvmFiles struct{ hypertopolvm, resizer, provisioner, lvmd, crd string }

var buildTopoLVM = sync.OnceValues(func() (topolvmFiles, error) {
	m := buildTools("topolvm")
	files := topolvmFiles{
		hypertopolvm: m.tool("hypertopolvm"), resizer: m.tool("csi-resizer"), provisioner: m.tool("provisioner"), lvmd: m.tool("lvmd"),
		crd: m.file("github.com/topolvm/topolvm", "config/crd/bases/topolvm.io_logicalvolumes.yaml"),
	}
	return files, m.err
})

// A TopoLVM is a Cluster whose volumes are made by the real TopoLVM, set up as its chart does by default:
// with CSIStorageCapacity and without the pod webhook. The Cluster's model provisioner must stay off.
type TopoLVM struct {
	*Cluster
	files   topolvmFiles
	sockets string
	lvmds   []*Process
}

// StartTopoLVM starts a control plane with TopoLVM's controller, its sidecars and the volume binder, and no
// StorageClass. It makes the test parallel only after the build, which would starve the tests beside it.
func StartTopoLVM(t *testing.T) *TopoLVM {
	t.Helper()
	Program(t, "kube-controller-manager")
	files, err := buildTopoLVM()
	Must(t, err)
	t.Parallel()

	c := &TopoLVM{Cluster: Start(t), files: files, sockets: t.TempDir()}
	c.deleteClasses()
	crd, err := os.ReadFile(files.crd)
	Must(t, err)
	c.Apply(string(crd) + "\n---\n{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: topolvm.io}, spec: {storageCapacity: true, attachRequired: false}}")
	c.WaitEstablished("logicalvolumes.topolvm.io")
	c.StartController("persistentvolume-binder-controller,persistentvolume-protection-controller,persistentvolumeclaim-protection-controller")

	socket := filepath.Join(c.sockets, "controller")
	Spawn(t, []string{"KUBECONFIG=" + c.Kubeconfig}, files.hypertopolvm, "topolvm-controller", "--csi-socket", socket, "--leader-election=false",
		"--enable-webhooks=false", "--webhook-addr", FreeAddress(t), "--metrics-bind-address=0", "--health-probe-bind-address=0")
	c.waitForSocket(socket)
	for _, sidecar := range []string{files.provisioner, files.resizer} {
		Spawn(t, nil, sidecar, "--kubeconfig", c.Kubeconfig, "--csi-address", socket)
	}
	return c
}

func (c *TopoLVM) waitForSocket(path string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		_, err := os.Stat(path)
		return err
	})
}

func (c *TopoLVM) deleteClasses() {
	c.T.Helper()
	Must(c.T, c.Client.StorageV1().StorageClasses().DeleteCollection(c.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// Scenario runs a subtest that brings its own nodes and StorageClasses. Afterwards its nodes are
// cordoned, and its pods and classes are gone. Its claims stay, so they need names of their own.
func (c *TopoLVM) Scenario(t *testing.T, name string, run func(*testing.T, *TopoLVM)) {
	t.Run(name, func(t *testing.T) {
		cluster := *c.Cluster
		cluster.T = t
		run(t, &TopoLVM{Cluster: &cluster, files: c.files, sockets: c.sockets})
	})
	ctx, all := t.Context(), metav1.ListOptions{}
	Must(t, c.Client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, all))
	c.deleteClasses()
	nodes, err := c.Client.StorageV1().CSINodes().List(ctx, all)
	Must(t, err)
	for _, node := range nodes.Items {
		_, err := c.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
		Must(t, cmp.Or(err, c.Client.StorageV1().CSINodes().Delete(ctx, node.Name, metav1.DeleteOptions{})))
	}
}

// A DeviceClass is a volume group or a thin pool of a node's lvmd.
type DeviceClass struct {
	Name    string
	MiB     int64
	Default bool
	// Overprovision is how many times its size a thin pool hands out. It is 0 for a thick class.
	Overprovision int64
}

// StartNodes adds nodes that run topolvm-node and lvmd, and waits until they have published their room.
func (c *TopoLVM) StartNodes(nodes map[string][]DeviceClass) {
	c.T.Helper()
	for name, classes := range nodes {
		socket := filepath.Join(c.sockets, name+".lvmd")
		args := []string{c.files.lvmd, "--socket", socket}
		for _, class := range classes {
			text, err := json.Marshal(class)
			Must(c.T, err)
			args = append(args, "--device-class", string(text))
		}
		c.lvmds = append(c.lvmds, Spawn(c.T, nil, args...))
		c.waitForSocket(socket)

		// topolvm-node expects the annotation that a kubelet would have written.
		node := Node{Name: name}.Object()
		node.Annotations["csi.volume.kubernetes.io/nodeid"] = fmt.Sprintf("{%q:%q}", topolvm, name)
		_, err := c.Client.CoreV1().Nodes().Create(c.T.Context(), node, metav1.CreateOptions{})
		Must(c.T, err)
		Spawn(c.T, []string{"KUBECONFIG=" + c.Kubeconfig}, c.files.hypertopolvm, "topolvm-node", "--nodename", name,
			"--lvmd-socket", socket, "--csi-socket", filepath.Join(c.sockets, name+".csi"), "--metrics-bind-address=0")
	}
	for name, classes := range nodes {
		Eventually(c.T, func() error {
			_, err := c.Room(name, classes[0].Name)
			return err
		})
		_, err := c.Client.StorageV1().CSINodes().Create(c.T.Context(), &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: topolvm, NodeID: name, TopologyKeys: []string{topologyKey}}}},
		}, metav1.CreateOptions{})
		Must(c.T, err)
	}
}

// AddStorageClass creates a class of xfs volumes, and waits until every node has its CSIStorageCapacity.
// With no device class, it is the StorageClass of TopoLVM's chart.
func (c *TopoLVM) AddStorageClass(name, deviceClass string) {
	c.T.Helper()
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: topolvm, Parameters: map[string]string{"csi.storage.k8s.io/fstype": "xfs"},
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer), AllowVolumeExpansion: new(true),
	}
	if deviceClass != "" {
		class.Parameters["topolvm.io/device-class"] = deviceClass
	}
	_, err := c.Client.StorageV1().StorageClasses().Create(c.T.Context(), class, metav1.CreateOptions{})
	Must(c.T, err)
	nodes, err := c.Client.StorageV1().CSINodes().List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	for _, node := range nodes.Items {
		Eventually(c.T, func() error {
			_, err := c.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceSystem).Get(c.T.Context(), name+"."+node.Name, metav1.GetOptions{})
			return err
		})
	}
}

// Room is the bytes that topolvm-node has published for a device class.
func (c *TopoLVM) Room(node, deviceClass string) (int64, error) {
	object, err := c.Client.CoreV1().Nodes().Get(c.T.Context(), node, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	figure, found := object.Annotations[capacityPrefix+deviceClass]
	if !found {
		return 0, fmt.Errorf("node %s has no figure for %s", node, deviceClass)
	}
	return strconv.ParseInt(figure, 10, 64)
}

// Refusals has a line for each create or resize that the scenario's nodes have refused for lack of space.
func (c *TopoLVM) Refusals() (refusals []string) {
	for _, lvmd := range c.lvmds {
		for line := range strings.Lines(lvmd.Log()) {
			if strings.Contains(line, "refused for lack of space") {
				refusals = append(refusals, line)
			}
		}
	}
	return refusals
}

// Claims maps names to claims.
func (c *TopoLVM) Claims() map[string]*corev1.PersistentVolumeClaim {
	c.T.Helper()
	list, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).List(c.T.Context(), metav1.ListOptions{})
	Must(c.T, err)
	claims := map[string]*corev1.PersistentVolumeClaim{}
	for _, claim := range list.Items {
		claims[claim.Name] = &claim
	}
	return claims
}
