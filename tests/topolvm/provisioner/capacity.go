package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	storageapply "k8s.io/client-go/applyconfigurations/storage/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const pollInterval = time.Minute

// A publisher keeps a CSIStorageCapacity for each StorageClass on each node that has a CSINode. It
// measures a node after a volume is made or deleted there, and all nodes at each poll.
type publisher struct {
	driver   csi.ControllerClient
	client   kubernetes.Interface
	classes  storagelisters.StorageClassLister
	csiNodes storagelisters.CSINodeLister
	// due holds the names of nodes.
	due workqueue.TypedDelayingInterface[string]
	// written maps the names of objects to bytes. Only run uses it.
	written map[string]int64
}

func newPublisher(driver csi.ControllerClient, client kubernetes.Interface, factory informers.SharedInformerFactory) (*publisher, error) {
	classes, csiNodes := factory.Storage().V1().StorageClasses(), factory.Storage().V1().CSINodes()
	p := &publisher{
		driver: driver, client: client, classes: classes.Lister(), csiNodes: csiNodes.Lister(),
		due: workqueue.NewTypedDelayingQueue[string](), written: map[string]int64{},
	}
	added := cache.ResourceEventHandlerFuncs{AddFunc: func(any) { p.refresh(p.nodes()...) }}
	_, classErr := classes.Informer().AddEventHandler(added)
	_, nodeErr := csiNodes.Informer().AddEventHandler(added)
	return p, errors.Join(classErr, nodeErr)
}

func (p *publisher) nodes() (names []string) {
	nodes, _ := p.csiNodes.List(labels.Everything()) // A lister's List cannot fail.
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

func (p *publisher) refresh(nodes ...string) {
	for _, node := range nodes {
		p.due.Add(node)
	}
}

func (p *publisher) run(ctx context.Context) {
	go wait.Until(func() { p.refresh(p.nodes()...) }, pollInterval, ctx.Done())
	for node, stop := p.due.Get(); !stop; node, stop = p.due.Get() {
		classes, _ := p.classes.List(labels.Everything())
		for _, class := range classes {
			if err := p.publish(ctx, node, class); err != nil {
				log.Printf("the capacity of %s on %s: %v", class.Name, node, err)
				p.due.AddAfter(node, time.Second)
			}
		}
		p.due.Done(node)
	}
}

func (p *publisher) publish(ctx context.Context, node string, class *storagev1.StorageClass) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := p.driver.GetCapacity(ctx, &csi.GetCapacityRequest{Parameters: class.Parameters, AccessibleTopology: topology(node)})
	if err != nil {
		return err
	}
	name := class.Name + "." + node
	if bytes, found := p.written[name]; found && bytes == resp.AvailableCapacity {
		return nil
	}
	object := storageapply.CSIStorageCapacity(name, metav1.NamespaceSystem).
		WithStorageClassName(class.Name).
		WithNodeTopology(metaapply.LabelSelector().WithMatchLabels(topology(node).Segments)).
		WithCapacity(*resource.NewQuantity(resp.AvailableCapacity, resource.BinarySI))
	if _, err := p.client.StorageV1().CSIStorageCapacities(metav1.NamespaceSystem).Apply(ctx, object, metav1.ApplyOptions{FieldManager: "provisioner"}); err != nil {
		return err
	}
	p.written[name] = resp.AvailableCapacity
	return nil
}
