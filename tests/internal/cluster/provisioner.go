package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// SelectedNode is the annotation by which kube-scheduler asks for a volume on a node.
const SelectedNode = "volume.kubernetes.io/selected-node"

const bindCompleted = "pv.kubernetes.io/bind-completed"

// Provisioning is how the model of a provisioner behaves. With no Lag and no Period it keeps
// TopoLVM's order: the disk changes, then the figure, then the PersistentVolume, then the claim.
type Provisioning struct {
	// Delay is from a claim's selected node to its volume. Delays replaces it for the claims that it names.
	Delay  time.Duration
	Delays map[string]time.Duration
	// Expansion is from a bound claim's larger request to the growth of its volume.
	Expansion time.Duration
	// Removal is how long a volume stays on the disk once it is made and its claim is gone.
	Removal time.Duration
	// Lag is from a change of a node's free space to its figure.
	Lag time.Duration
	// Period, if set, has figures published at that interval instead of after each change.
	Period time.Duration
}

// A provisioner is a model of TopoLVM's, or of any CSI driver's with local disks, and of the
// controllers that bind and resize claims. It knows each node's true free space, and counts what does not fit.
type provisioner struct {
	*Cluster
	work sync.WaitGroup
	// binder starts the watch for Available volumes that kube-scheduler takes.
	binder sync.Once

	// mu guards the fields below.
	mu sync.Mutex
	Provisioning
	classes map[string]Class
	disks   map[string]*disk
	// homes has the node of each bound claim and each snapshot.
	homes map[source]string
	// volumes is keyed by the claim's UID, and stalls by its name.
	volumes     map[types.UID]*volume
	stalls      map[string]<-chan struct{}
	history     []string
	random      *rand.Rand
	overCommits int
	busy        int
}

func newProvisioner(c *Cluster) *provisioner {
	p := &provisioner{
		Cluster: c, classes: map[string]Class{}, disks: map[string]*disk{}, volumes: map[types.UID]*volume{},
		homes: map[source]string{}, stalls: map[string]<-chan struct{}{}, random: rand.New(rand.NewPCG(1, 2)),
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
		AddFunc: func(claim any) { p.claimChanged(claim.(*corev1.PersistentVolumeClaim)) },
		UpdateFunc: func(before, after any) {
			old, claim := before.(*corev1.PersistentVolumeClaim), after.(*corev1.PersistentVolumeClaim)
			if old.UID != claim.UID {
				p.claimDeleted(old)
			}
			p.claimChanged(claim)
		},
		DeleteFunc: func(claim any) {
			if missed, ok := claim.(cache.DeletedFinalStateUnknown); ok {
				claim = missed.Obj
			}
			p.claimDeleted(claim.(*corev1.PersistentVolumeClaim))
		},
	})
	Must(c.T, err)
	p.work.Go(func() { claims.RunWithContext(c.T.Context()) })
	if how.Period > 0 {
		p.work.Go(func() {
			for p.sleep(how.Period) {
				c.Publish()
			}
		})
	}
}

// OverCommits is how many times a volume could not be made or grown, because its node had no room.
func (c *Cluster) OverCommits() int {
	c.provisioner.mu.Lock()
	defer c.provisioner.mu.Unlock()
	return c.provisioner.overCommits
}

// Stall keeps the named claim's volume from being made, or a populator from finishing it, until resume is called.
func (c *Cluster) Stall(claim string) (resume func()) {
	c.provisioner.mu.Lock()
	defer c.provisioner.mu.Unlock()
	resumed := make(chan struct{})
	c.provisioner.stalls[claim] = resumed
	return func() { close(resumed) }
}

// History is what has happened to the claims, in order. Each entry is a claim's name, a space,
// and one of selected, made, grown, refused, stuck, deleted and freed.
func (c *Cluster) History() []string {
	c.provisioner.mu.Lock()
	defer c.provisioner.mu.Unlock()
	return slices.Clone(c.provisioner.history)
}

// WaitFor waits until History has the entry.
func (c *Cluster) WaitFor(entry string) {
	c.T.Helper()
	Eventually(c.T, func() error {
		if history := c.History(); !slices.Contains(history, entry) {
			return fmt.Errorf("%q is not in %q", entry, history)
		}
		return nil
	})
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

func (p *provisioner) claimChanged(claim *corev1.PersistentVolumeClaim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	node, request, v := claim.Annotations[SelectedNode], claim.Spec.Resources.Requests.Storage().Value(), p.volumes[claim.UID]
	switch {
	case v == nil && claim.Labels[twinLabel] != "": // populate sees to its volume.
	case v == nil && node != "" && claim.Spec.VolumeName == "":
		v = &volume{claim: claim, class: p.classes[*claim.Spec.StorageClassName], node: node, request: request}
		p.volumes[claim.UID] = v
		p.note(v, "selected")
		delay, stall := cmp.Or(p.Delays[claim.Name], p.Delay), p.stalls[claim.Name]
		p.enqueue(v, func() {
			if populated(claim) {
				p.populate(v, delay, stall)
			} else if p.sleep(delay) && p.await(stall) {
				p.make(v, request)
			}
		})
	case v == nil:
	case v.size == 0 && node == "":
		delete(p.volumes, claim.UID) // Our refusal has arrived, so the next selection is a new one.
	case request > v.request:
		v.request = request
		p.enqueue(v, func() { p.expand(v, request) })
	}
}

func (p *provisioner) claimDeleted(claim *corev1.PersistentVolumeClaim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.volumes[claim.UID]; v != nil {
		v.deleted = true
		p.note(v, "deleted")
		p.enqueue(v, func() { p.remove(v) })
	}
}

// note adds to the history. The caller holds mu.
func (p *provisioner) note(v *volume, what string) {
	p.history = append(p.history, v.claim.Name+" "+what)
}

// begin runs a step in the background. The caller holds mu.
func (p *provisioner) begin(step func()) {
	p.busy++
	p.work.Go(func() {
		step()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.busy--
	})
}

// enqueue begins a step that waits for the volume's earlier steps. The caller holds mu.
func (p *provisioner) enqueue(v *volume, step func()) {
	earlier, done := v.idle, make(chan struct{})
	v.idle = done
	p.begin(func() {
		defer close(done)
		if p.await(earlier) {
			step()
		}
	})
}

// await is false if the test ends before the channel is closed. A nil channel counts as closed.
func (p *provisioner) await(done <-chan struct{}) bool {
	if done == nil {
		return true
	}
	select {
	case <-done:
		return true
	case <-p.T.Context().Done():
		return false
	}
}

// sleep is false if the test ends first.
func (p *provisioner) sleep(delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-p.T.Context().Done():
		return false
	}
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
