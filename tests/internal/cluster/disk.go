package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A disk is a node's true free space, of which its figures are a late copy.
type disk struct {
	Node
	// free is bytes by device class, and version counts its changes. The provisioner's mu guards both.
	free    map[string]int64
	version int
	// publishing guards published, the newest version written, and orders the writes.
	publishing sync.Mutex
	published  int
}

// Grow changes a node's free space for some reason that no claim shows, and waits for its figure.
func (c *Cluster) Grow(node, deviceClass string, gib int64) {
	p := c.provisioner
	p.mu.Lock()
	d := p.disks[node]
	d.add(deviceClass, gib*GiB)
	publish := p.measure(d)
	p.mu.Unlock()
	publish()
}

// Publish brings every figure up to date, as the end of a Period does.
func (c *Cluster) Publish() {
	p := c.provisioner
	var steps []func()
	p.mu.Lock()
	for _, d := range p.disks {
		steps = append(steps, p.measure(d))
	}
	p.mu.Unlock()
	for _, publish := range steps {
		publish()
	}
}

// MostRoom is the most bytes that any node could still give in a device class,
// once the volumes that have been asked for are made.
func (c *Cluster) MostRoom(deviceClass string) (most int64) {
	p := c.provisioner
	p.mu.Lock()
	defer p.mu.Unlock()
	coming := map[string]int64{}
	for _, v := range p.volumes {
		if sizes := v.class.sizes(); v.class.deviceClass() == deviceClass {
			coming[v.node] += sizes.taken(sizes.of(v.request)) - sizes.taken(v.size)
		}
	}
	for name, d := range p.disks {
		most = max(most, d.free[deviceClass]-coming[name])
	}
	return most
}

func (d *disk) add(deviceClass string, bytes int64) {
	d.free[deviceClass] += bytes
	d.version++
}

// addNode creates the node as the drivers that are known by now would leave it.
func (p *provisioner) addNode(node Node) error {
	return p.addDisks(node, func(object *corev1.Node) error {
		_, err := p.Client.CoreV1().Nodes().Create(p.T.Context(), object, metav1.CreateOptions{})
		return err
	})
}

// addDisks has write store the node with its drivers' labels and annotations, and then publishes the rest.
func (p *provisioner) addDisks(node Node, write func(*corev1.Node) error) error {
	d, object := &disk{Node: node, free: node.bytes()}, node.Object()
	p.mu.Lock()
	p.disks[node.Name] = d
	classes := maps.Clone(p.classes)
	p.mu.Unlock()
	for _, class := range classes {
		if class.local() {
			object.Labels[class.topologyKey()] = node.Name
		}
	}
	if err := write(object); err != nil {
		return err
	}
	for _, class := range classes {
		if bytes, has := class.room(node, node.bytes()); has && class.Published {
			_, err := p.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceDefault).Create(p.T.Context(), &storagev1.CSIStorageCapacity{
				ObjectMeta: metav1.ObjectMeta{Name: class.Name + "." + node.Name}, StorageClassName: class.Name,
				NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{class.topologyKey(): node.Name}},
				Capacity:     quantity(bytes),
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// changed arranges for a change to the disk to be published. The caller holds mu, and
// calls the result after releasing it. That writes the figure if figures are prompt.
func (p *provisioner) changed(d *disk) (publishIfPrompt func()) {
	publish := p.measure(d)
	switch {
	case p.Period > 0, d.Polled:
	case p.Lag > 0:
		p.begin(func() {
			if p.sleep(p.Lag) {
				publish()
			}
		})
	default:
		return publish
	}
	return func() {}
}

// measure reads the free space now, and returns the step that publishes it. The caller holds mu.
func (p *provisioner) measure(d *disk) (publish func()) {
	free, version, classes := maps.Clone(d.free), d.version, maps.Clone(p.classes)
	return func() {
		d.publishing.Lock()
		defer d.publishing.Unlock()
		if version <= d.published {
			return
		}
		d.published = version
		if annotations := d.annotations(free); len(annotations) > 0 {
			p.annotate(d.Name, annotations)
		}
		for _, class := range classes {
			if bytes, has := class.room(d.Node, free); has && class.Published {
				p.retry(func(ctx context.Context) error {
					_, err := p.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceDefault).Patch(ctx, class.Name+"."+d.Name,
						types.MergePatchType, fmt.Appendf(nil, `{"capacity":%q}`, quantity(bytes)), metav1.PatchOptions{})
					return err
				})
			}
		}
	}
}

func (p *provisioner) annotate(node string, annotations map[string]string) {
	patch, _ := json.Marshal(map[string]map[string]map[string]string{"metadata": {"annotations": annotations}})
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func quantity(bytes int64) *resource.Quantity { return resource.NewQuantity(bytes, resource.BinarySI) }
