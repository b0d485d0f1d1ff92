package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// SelectedNode is the annotation by which kube-scheduler asks for a volume on a node.
const SelectedNode = "volume.kubernetes.io/selected-node"

// Provisioning is how the model of a provisioner behaves.
type Provisioning struct {
	// Delay is from a claim's selected node to its volume.
	Delay time.Duration
	// Lag is from a change of a node's free space to its figure. If it is 0,
	// the figure and the claim's binding come in random order.
	Lag time.Duration
}

// A provisioner is a model of TopoLVM's, or of any CSI driver's with local disks.
// It knows each node's true free space, and counts the claims that do not fit.
type provisioner struct {
	*Cluster
	work sync.WaitGroup

	// mu guards the fields below.
	mu sync.Mutex
	Provisioning
	classes     map[string]Class
	disks       map[string]*disk
	volumes     map[types.UID]*volume
	random      *rand.Rand
	overCommits int
	busy        int
}

type disk struct {
	Node
	free    Disk
	version int
	// publishing guards published, the newest version written, and orders the writes.
	publishing sync.Mutex
	published  int
}

type volume struct {
	node, deviceClass string
	gib               int64
	made, deleted     bool
}

func newProvisioner(c *Cluster) *provisioner {
	p := &provisioner{
		Cluster: c, classes: map[string]Class{}, disks: map[string]*disk{}, volumes: map[types.UID]*volume{},
		random: rand.New(rand.NewPCG(1, 2)),
	}
	c.T.Cleanup(p.work.Wait)
	return p
}

// Provision starts the model of the provisioner.
func (c *Cluster) Provision(how Provisioning) {
	c.T.Helper()
	p := c.provisioner
	p.Provisioning = how
	claims := coreinformers.NewPersistentVolumeClaimInformer(c.Client, metav1.NamespaceAll, 0, nil)
	_, err := claims.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(claim any) { p.claimChanged(claim.(*corev1.PersistentVolumeClaim)) },
		UpdateFunc: func(_, claim any) { p.claimChanged(claim.(*corev1.PersistentVolumeClaim)) },
		DeleteFunc: func(claim any) {
			if missed, ok := claim.(cache.DeletedFinalStateUnknown); ok {
				claim = missed.Obj
			}
			p.claimDeleted(claim.(*corev1.PersistentVolumeClaim))
		},
	})
	Must(c.T, err)
	p.work.Go(func() { claims.RunWithContext(c.T.Context()) })
}

// OverCommits is how many times a claim was sent to a node that had no room for it.
func (c *Cluster) OverCommits() int {
	c.provisioner.mu.Lock()
	defer c.provisioner.mu.Unlock()
	return c.provisioner.overCommits
}

// Grow changes a node's free space for some reason that no claim shows, and waits for its figure.
func (c *Cluster) Grow(node, deviceClass string, gib int64) {
	p := c.provisioner
	p.mu.Lock()
	publish := p.change(p.disks[node], deviceClass, gib)
	p.mu.Unlock()
	publish()
}

// WaitProvisioned waits until the model has nothing under way.
func (c *Cluster) WaitProvisioned() {
	c.T.Helper()
	Eventually(c.T, func() error {
		c.provisioner.mu.Lock()
		defer c.provisioner.mu.Unlock()
		if c.provisioner.busy > 0 {
			return fmt.Errorf("the provisioner has %d steps under way", c.provisioner.busy)
		}
		return nil
	})
}

func (p *provisioner) addClass(class Class) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.classes[class.Name] = class
}

func (p *provisioner) addNode(node Node) error {
	p.mu.Lock()
	p.disks[node.Name] = &disk{Node: node, free: maps.Clone(node.Disk)}
	classes := maps.Clone(p.classes)
	p.mu.Unlock()
	for _, class := range classes {
		if gib, has := node.Disk[class.DeviceClass]; has && class.Published {
			_, err := p.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceDefault).Create(p.T.Context(), &storagev1.CSIStorageCapacity{
				ObjectMeta: metav1.ObjectMeta{Name: class.Name + "." + node.Name}, StorageClassName: class.Name,
				NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{topologyKey: node.Name}},
				Capacity:     resource.NewQuantity(gib*GiB, resource.BinarySI),
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// later runs a step after a delay. The caller holds mu.
func (p *provisioner) later(delay time.Duration, step func()) {
	p.busy++
	p.work.Go(func() {
		select {
		case <-time.After(delay):
			step()
		case <-p.T.Context().Done():
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.busy--
	})
}

func (p *provisioner) claimChanged(claim *corev1.PersistentVolumeClaim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	node := claim.Annotations[SelectedNode]
	if v := p.volumes[claim.UID]; v != nil && !v.made && node == "" {
		delete(p.volumes, claim.UID) // Our refusal has arrived, so the next selection is a new one.
	}
	if node == "" || claim.Spec.VolumeName != "" || p.volumes[claim.UID] != nil {
		return
	}
	v := &volume{node: node, deviceClass: p.classes[*claim.Spec.StorageClassName].DeviceClass, gib: claim.Spec.Resources.Requests.Storage().Value() / GiB}
	if p.classes[*claim.Spec.StorageClassName].Driver == "" {
		v.deviceClass = cmp.Or(v.deviceClass, "00default")
	}
	p.volumes[claim.UID] = v
	p.later(p.Delay, func() { p.make(claim, v) })
}

func (p *provisioner) make(claim *corev1.PersistentVolumeClaim, v *volume) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.disks[v.node]
	switch {
	case v.deleted:
	case v.deviceClass == "": // Network storage.
		v.made = true
		p.later(0, func() { p.bind(claim, v.node) })
	case d.free[v.deviceClass] < v.gib:
		p.overCommits++
		p.later(0, func() { p.patchClaim(claim, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, SelectedNode)) })
	default:
		v.made = true
		jitter := func() time.Duration { return time.Duration(p.random.Int64N(int64(100 * time.Millisecond))) }
		p.later(cmp.Or(p.Lag, jitter()), p.change(d, v.deviceClass, -v.gib))
		p.later(jitter(), func() { p.bind(claim, v.node) })
	}
}

func (p *provisioner) claimDeleted(claim *corev1.PersistentVolumeClaim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := p.volumes[claim.UID]
	if v == nil {
		return
	}
	delete(p.volumes, claim.UID)
	if v.deleted = true; v.made && v.deviceClass != "" {
		p.later(p.Lag, p.change(p.disks[v.node], v.deviceClass, v.gib))
		p.later(0, func() {
			p.retry(func(ctx context.Context) error {
				return p.Client.CoreV1().PersistentVolumes().Delete(ctx, "pvc-"+string(claim.UID), metav1.DeleteOptions{})
			})
		})
	}
}

// change alters the true free space at once, and returns the step that publishes it. The caller holds mu.
func (p *provisioner) change(d *disk, deviceClass string, gib int64) (publish func()) {
	d.free[deviceClass] += gib
	d.version++
	free, version, classes := maps.Clone(d.free), d.version, maps.Clone(p.classes)
	return func() {
		d.publishing.Lock()
		defer d.publishing.Unlock()
		if version < d.published {
			return
		}
		d.published = version
		if !d.Unannotated {
			patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": Node{Disk: free}.Object().Annotations}})
			p.retry(func(ctx context.Context) error {
				_, err := p.Client.CoreV1().Nodes().Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{})
				return err
			})
		}
		for _, class := range classes {
			if gib, has := free[class.DeviceClass]; has && class.Published {
				p.retry(func(ctx context.Context) error {
					_, err := p.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceDefault).Patch(ctx, class.Name+"."+d.Name,
						types.MergePatchType, fmt.Appendf(nil, `{"capacity":"%dGi"}`, gib), metav1.PatchOptions{})
					return err
				})
			}
		}
	}
}

func (p *provisioner) bind(claim *corev1.PersistentVolumeClaim, node string) {
	pv := Volume(claim, node)
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
		return err
	})
	p.patchClaim(claim, fmt.Sprintf(`{"metadata":{"annotations":{"pv.kubernetes.io/bind-completed":"yes"}},"spec":{"volumeName":%q}}`, pv.Name))
}

// Volume is the PersistentVolume that TopoLVM makes for a claim.
func Volume(claim *corev1.PersistentVolumeClaim, node string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: topolvm, VolumeHandle: string(claim.UID)}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{Match(topologyKey, node)}}},
		},
	}
}

func (p *provisioner) patchClaim(claim *corev1.PersistentVolumeClaim, patch string) {
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	})
}

// retry outlasts a restart of the API server.
func (p *provisioner) retry(write func(context.Context) error) {
	for started := time.Now(); p.T.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
		err := write(p.T.Context())
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
			return
		}
		if time.Since(started) > Patience {
			p.T.Errorf("the provisioner gave up: %v", err)
			return
		}
	}
}
