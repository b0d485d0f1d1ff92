package kube

import (
	"bytes"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// For each page, the API server goes over all the objects that are left. So pages are
// as large as they can be without burdening our memory or nearing its timeout.
const (
	// smallPage is the size of a first page, and of any that has to be decoded whole.
	smallPage = 250
	largePage = 10_000
	pageBytes = 8 << 20
	pageTime  = 10 * time.Second
)

// A page is what is left of one answer to a list, once its objects have been visited.
type page struct {
	metav1.ListMeta
	// objects and bytes are zero unless the page was decoded one object at a time.
	objects, bytes int64
}

// nextLimit is the size of the page that follows one which took so long.
func (p page) nextLimit(took time.Duration) int64 {
	bySize, byTime := p.objects*pageBytes/max(1, p.bytes), p.objects*int64(pageTime)/max(1, int64(took))
	return max(smallPage, min(largePage, bySize, byTime))
}

// Visit visits every object of one version of the cluster, and returns that version to watch from.
// It never has more than a small page of whole objects in memory. An object is good only until visit
// returns, and only a volume is sure to have its managedFields.
func (c *Cluster) Visit(ctx context.Context, r Resource, visit func(runtime.Object) error) (string, error) {
	for options := (metav1.ListOptions{Limit: smallPage}); ; {
		started := time.Now()
		p, err := c.visitPage(ctx, r, options, visit)
		if err != nil {
			return "", err
		}
		if p.Continue == "" {
			return p.ResourceVersion, nil
		}
		options.Continue, options.Limit = p.Continue, p.nextLimit(time.Since(started))
	}
}

func (c *Cluster) visitPage(ctx context.Context, r Resource, options metav1.ListOptions, visit func(runtime.Object) error) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var list runtime.Object
	var err error
	if client := c.protobufClient(r); client == nil {
		list, err = c.dynamic.Resource(r.GroupVersionResource).List(ctx, options)
	} else {
		answer := client.Get().Resource(r.Resource).VersionedParams(&options, metav1.ParameterCodec).Do(ctx)
		if data, err := answer.Raw(); err == nil && bytes.HasPrefix(data, []byte(protobufPrefix)) {
			return visitProtobuf(data, r.GroupVersion().WithKind(string(r.Kind)), visit)
		}
		list, err = answer.Get() // A proxy in front of the API server may answer in JSON.
	}
	if err != nil {
		return page{}, err
	}
	accessor, err := meta.ListAccessor(list)
	if err != nil {
		return page{}, err
	}
	return page{ListMeta: metav1.ListMeta{ResourceVersion: accessor.GetResourceVersion(), Continue: accessor.GetContinue()}}, meta.EachListItem(list, visit)
}
