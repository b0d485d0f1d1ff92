package cluster

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// An Existing is a retained volume that was made before the test began, so its node's free space already leaves it out.
type Existing struct {
	Name, Class, Node string
	GiB               int64
	// Bound gives it a claim of the same name. Otherwise it is Available.
	Bound bool
	// Mode is ReadWriteOnce if empty. Phase, if set, replaces Available.
	Mode  corev1.PersistentVolumeAccessMode
	Phase corev1.PersistentVolumePhase
	// Edit has the last word.
	Edit func(*corev1.PersistentVolume)
}

// AddExisting creates volumes. The model completes the binding of any that kube-scheduler gives to a claim.
func (c *Cluster) AddExisting(volumes ...Existing) {
	c.T.Helper()
	p := c.provisioner
	p.binder.Do(func() {
		watch := coreinformers.NewPersistentVolumeInformer(c.Client, 0, nil)
		_, err := watch.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pv any) { p.volumeChanged(pv.(*corev1.PersistentVolume)) },
			UpdateFunc: func(_, pv any) { p.volumeChanged(pv.(*corev1.PersistentVolume)) },
		})
		Must(c.T, err)
		p.work.Go(func() { watch.RunWithContext(c.T.Context()) })
	})
	Must(c.T, each(volumes, p.addExisting))
}

func (p *provisioner) addExisting(e Existing) (err error) {
	p.mu.Lock()
	class := p.classes[e.Class]
	p.mu.Unlock()
	claim, phase := Claim{Name: e.Name, Class: e.Class, GiB: e.GiB, Mode: e.Mode}.Object(), cmp.Or(e.Phase, corev1.VolumeAvailable)
	if e.Bound {
		if claim, err = p.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Create(p.T.Context(), claim, metav1.CreateOptions{}); err != nil {
			return err
		}
		phase = corev1.VolumeBound
	}
	pv := class.volume(claim, e.Node, e.GiB*GiB)
	pv.Name, pv.Spec.CSI.VolumeHandle, pv.Spec.PersistentVolumeReclaimPolicy = e.Name, e.Name, corev1.PersistentVolumeReclaimRetain
	if !e.Bound {
		pv.Spec.ClaimRef = nil
	}
	if e.Edit != nil {
		e.Edit(pv)
	}
	if _, err = p.Client.CoreV1().PersistentVolumes().Create(p.T.Context(), pv, metav1.CreateOptions{}); err != nil {
		return err
	}
	if p.setPhase(pv.Name, phase); e.Bound {
		p.bind(&volume{claim: claim, node: e.Node}, pv.Name, e.GiB*GiB)
	}
	return nil
}

// volumeChanged binds an Available volume to the claim that kube-scheduler has written into it.
func (p *provisioner) volumeChanged(pv *corev1.PersistentVolume) {
	ref := pv.Spec.ClaimRef
	if pv.Status.Phase != corev1.VolumeAvailable || ref == nil || ref.UID == "" {
		return
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.begin(func() {
		p.jitter()
		p.setPhase(pv.Name, corev1.VolumeBound)
		p.bind(&volume{claim: claim}, pv.Name, pv.Spec.Capacity.Storage().Value())
	})
}

func (p *provisioner) setPhase(name string, phase corev1.PersistentVolumePhase) {
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Patch(ctx, name, types.MergePatchType,
			[]byte(`{"status":{"phase":"`+phase+`"}}`), metav1.PatchOptions{}, "status")
		return err
	})
}
