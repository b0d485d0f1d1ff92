package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Sizes is a driver's rule for what a claim takes. The zero value is TopoLVM's: whole extents of 4 MiB.
type Sizes struct {
	// A volume is its claim's request, raised to Minimum and rounded up to Step. Both are bytes.
	Minimum, Step int64
	// Factor is the bytes of disk for each byte of volume. It is 1 if nil.
	Factor *float64
}

// of is the size of the volume for a request.
func (s Sizes) of(request int64) int64 {
	step := cmp.Or(s.Step, 4*MiB)
	return (max(request, s.Minimum) + step - 1) / step * step
}

// taken is the disk that a volume of the size takes.
func (s Sizes) taken(size int64) int64 {
	if s.Factor == nil {
		return size
	}
	return int64(math.Ceil(float64(size) * *s.Factor))
}

// A volume lasts from its claim's selected node until its disk is free again.
type volume struct {
	// claim is as it was when its node was selected.
	claim *corev1.PersistentVolumeClaim
	class Class
	node  string

	// The provisioner's mu guards the fields below. size is 0 while the volume is not on the disk.
	request, size int64
	deleted       bool
	// idle is closed when the last step in the volume's queue has ended.
	idle <-chan struct{}
}

// resize gives the volume a size on its disk, and notes the outcome. If that does not fit, it counts an over-commit.
func (p *provisioner) resize(v *volume, size int64, outcome string) (fits bool) {
	publish := func() {}
	defer func() { publish() }()
	p.mu.Lock()
	defer p.mu.Unlock()
	if deviceClass := v.class.deviceClass(); deviceClass != "" {
		d, growth := p.disks[v.node], v.class.Sizes.taken(size)-v.class.Sizes.taken(v.size)
		if growth > max(0, d.free[deviceClass]) {
			p.overCommits++
			p.note(v, "refused")
			return false
		}
		d.add(deviceClass, -growth)
		publish = p.changed(d)
	}
	v.size = size
	p.note(v, outcome)
	return true
}

// make goes through with the volume and its PersistentVolume even if the claim has been deleted meanwhile.
func (p *provisioner) make(v *volume, request int64) {
	size := v.class.Sizes.of(request)
	if !p.resize(v, size, "made") {
		p.patchClaim(v, fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:null}}}`, v.claim.UID, SelectedNode))
		return
	}
	p.jitter()
	pv := v.class.volume(v.claim, v.node, size)
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
		return err
	})
	p.jitter()
	p.patchClaim(v, fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{"pv.kubernetes.io/bind-completed":"yes"}},"spec":{"volumeName":%q}}`, v.claim.UID, pv.Name))
	p.patchStatus(v, fmt.Sprintf(`{"phase":"Bound","accessModes":["ReadWriteOnce"],"capacity":{"storage":%q}}`, quantity(size)))
}

// expand writes the claim's status as external-resizer does. It does not try again after a refusal.
func (p *provisioner) expand(v *volume, request int64) {
	p.patchStatus(v, fmt.Sprintf(`{"allocatedResources":{"storage":%q},"allocatedResourceStatuses":{"storage":%q},"conditions":[{"type":%q,"status":"True"}]}`,
		quantity(request), corev1.PersistentVolumeClaimControllerResizeInProgress, corev1.PersistentVolumeClaimResizing))
	if !p.sleep(p.Expansion) {
		return
	}
	size := v.class.Sizes.of(request)
	if !p.resize(v, size, "grown") {
		p.patchStatus(v, fmt.Sprintf(`{"allocatedResourceStatuses":{"storage":%q},"conditions":[{"type":%q,"status":"True"},{"type":%q,"status":"True","message":"not enough space"}]}`,
			corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimControllerResizeError))
		return
	}
	p.jitter()
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Patch(ctx, volumeName(v.claim), types.MergePatchType,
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
		return p.Client.CoreV1().PersistentVolumes().Delete(ctx, volumeName(v.claim), metav1.DeleteOptions{})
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

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func (class Class) volume(claim *corev1.PersistentVolumeClaim, node string, size int64) *corev1.PersistentVolume {
	driver := cmp.Or(class.Driver, topolvm)
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(claim), Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": driver}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *quantity(size)},
			AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:                      &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: string(claim.UID)}},
		},
	}
	if class.deviceClass() != "" {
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
