package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A volume lasts from its claim's selected node until its disk is free again.
type volume struct {
	// claim is as it was when its node was selected.
	claim *corev1.PersistentVolumeClaim
	class Class
	node  string
	// name is the PersistentVolume's. Only the volume's own steps use it.
	name string

	// The provisioner's mu guards the fields below. size is 0 while the volume is not on the disk.
	request, size int64
	deleted       bool
	// disk is the one of the node's that the volume was made on.
	disk string
	// idle is closed when the last step in the volume's queue has ended.
	idle <-chan struct{}
}

// resize gives the volume a size on its disk, and notes the outcome. If that does not fit, it counts an over-commit.
func (p *provisioner) resize(v *volume, size int64, outcome string) (fits bool) {
	publish := func() {}
	defer func() { publish() }()
	p.mu.Lock()
	defer p.mu.Unlock()
	if v.class.local() {
		sizes := v.class.sizes()
		d, growth := p.disks[v.node], sizes.taken(size)-sizes.taken(v.size)
		if v.size == 0 {
			v.disk = v.class.choose(d.Node, d.free, growth)
		}
		if v.disk == "" || growth > max(0, d.free[v.disk]) {
			p.overCommits++
			p.note(v, "refused")
			return false
		}
		d.add(v.disk, -growth)
		publish = p.changed(d)
	}
	v.size = size
	p.note(v, outcome)
	return true
}

// admits reports whether the node would make the volume if it had room, and if not, whether it gives the claim back.
func (p *provisioner) admits(v *volume) (admitted, givesBack bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !v.class.local() {
		return true, false
	}
	if home := p.homeOf(v.claim.Spec.DataSource); home != "" && home != v.node {
		return false, false
	}
	if p.disks[v.node].Refuses {
		p.note(v, "refused")
		return false, true
	}
	return true, false
}

// make goes through with the volume and its PersistentVolume even if the claim has been deleted meanwhile.
func (p *provisioner) make(v *volume, request int64) (made bool) {
	size := v.class.sizes().of(request)
	made, givesBack := p.admits(v)
	if made {
		// external-provisioner clears the node only on ResourceExhausted, and ZFS calls a full pool Internal.
		made, givesBack = p.resize(v, size, "made"), v.class.Driver != OpenEBSZFS
	}
	switch {
	case made:
		p.jitter()
		size = cmp.Or(v.class.States*GiB, size)
		pv := v.class.volume(v.claim, v.node, size)
		v.name = pv.Name
		p.retry(func(ctx context.Context) error {
			_, err := p.Client.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
			return err
		})
		p.jitter()
		p.bind(v, pv.Name, size)
	case givesBack:
		p.patchClaim(v, fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:null}}}`, v.claim.UID, SelectedNode))
	default:
		p.strand(v)
	}
	return made
}

// strand notes that the claim keeps its node and will never get a volume.
func (p *provisioner) strand(v *volume) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.note(v, "stuck")
}

// bind does to a claim what kube-controller-manager does once a PersistentVolume names it.
func (p *provisioner) bind(v *volume, name string, size int64) {
	p.mu.Lock()
	p.homes[source{claimKind, v.claim.Name}] = v.node
	p.mu.Unlock()
	p.patchClaim(v, fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:"yes"}},"spec":{"volumeName":%q}}`, v.claim.UID, bindCompleted, name))
	p.patchStatus(v, fmt.Sprintf(`{"phase":"Bound","accessModes":["ReadWriteOnce"],"capacity":{"storage":%q}}`, quantity(size)))
}

// expand writes the claim's status as external-resizer does. It does not try again after a refusal.
func (p *provisioner) expand(v *volume, request int64) {
	p.patchStatus(v, fmt.Sprintf(`{"allocatedResources":{"storage":%q},"allocatedResourceStatuses":{"storage":%q},"conditions":[{"type":%q,"status":"True"}]}`,
		quantity(request), corev1.PersistentVolumeClaimControllerResizeInProgress, corev1.PersistentVolumeClaimResizing))
	if !p.sleep(p.Expansion) {
		return
	}
	size := v.class.sizes().of(request)
	if !p.resize(v, size, "grown") {
		p.patchStatus(v, fmt.Sprintf(`{"allocatedResourceStatuses":{"storage":%q},"conditions":[{"type":%q,"status":"True"},{"type":%q,"status":"True","message":"not enough space"}]}`,
			corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimControllerResizeError))
		return
	}
	p.jitter()
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Patch(ctx, v.name, types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"capacity":{"storage":%q}}}`, quantity(size)), metav1.PatchOptions{})
		return err
	})
	p.patchStatus(v, fmt.Sprintf(`{"capacity":{"storage":%q},"allocatedResourceStatuses":null,"conditions":null}`, quantity(size)))
}

// remove frees the disk, and only then deletes the PersistentVolume.
func (p *provisioner) remove(v *volume) {
	p.mu.Lock()
	delete(p.volumes, v.claim.UID)
	made := v.size > 0
	p.mu.Unlock()
	if !made || !p.sleep(p.Removal) {
		return
	}
	p.resize(v, 0, "freed")
	p.jitter()
	p.retry(func(ctx context.Context) error {
		return p.Client.CoreV1().PersistentVolumes().Delete(ctx, v.name, metav1.DeleteOptions{})
	})
}

// jitter is the moment that one controller takes to notice what another has done.
func (p *provisioner) jitter() {
	p.mu.Lock()
	delay := time.Duration(p.random.Int64N(int64(50 * time.Millisecond)))
	p.mu.Unlock()
	p.sleep(delay)
}

// Expand raises a bound claim's request to the given size.
func (c *Cluster) Expand(claim string, gib int64) {
	c.T.Helper()
	// The API server refuses until the claim's status says that it is bound.
	Eventually(c.T, func() error {
		_, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Patch(c.T.Context(), claim, types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"resources":{"requests":{"storage":"%dGi"}}}}`, gib), metav1.PatchOptions{})
		return err
	})
}

// Volume is the PersistentVolume that TopoLVM makes for a claim.
func Volume(claim *corev1.PersistentVolumeClaim, node string) *corev1.PersistentVolume {
	return Class{}.volume(claim, node, Sizes{}.of(claim.Spec.Resources.Requests.Storage().Value()))
}

func (class Class) volume(claim *corev1.PersistentVolumeClaim, node string, size int64) *corev1.PersistentVolume {
	driver := cmp.Or(class.Driver, topolvm)
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID), Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *quantity(size)},
			AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: strings.ReplaceAll(driver, "/", "."), VolumeHandle: string(claim.UID)}},
		},
	}
	if class.local() {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{Match(class.topologyKey(), node)}}}
	}
	return pv
}

func (p *provisioner) patchStatus(v *volume, status string) {
	p.patchClaim(v, fmt.Sprintf(`{"metadata":{"uid":%q},"status":%s}`, v.claim.UID, status), "status")
}

// patchClaim stops once the claim is gone. A patch names the claim's UID, so that it cannot reach a later claim of that name.
func (p *provisioner) patchClaim(v *volume, patch string, subresources ...string) {
	p.retry(func(ctx context.Context) error {
		p.mu.Lock()
		deleted := v.deleted
		p.mu.Unlock()
		if deleted {
			return nil
		}
		_, err := p.Client.CoreV1().PersistentVolumeClaims(v.claim.Namespace).Patch(ctx, v.claim.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
		return err
	})
}
