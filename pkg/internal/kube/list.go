package kube

import (
	"bufio"
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// For each page, the API server goes over all the objects that are left. So pages are
// as large as they can be without burdening its memory or nearing its timeout.
const (
	// smallPage is the size of a first page, and of any that has to be in memory whole.
	smallPage = 250
	largePage = 10_000
	pageBytes = 32 << 20
	pageTime  = 10 * time.Second
)

// A page is what is left of one answer to a list, once its objects have been visited.
type page struct {
	metav1.ListMeta
	// objects and bytes are zero unless the page was decoded as it arrived.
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
	client := c.protobufClient(r)
	if client == nil {
		list, err := c.dynamic.Resource(r.GroupVersionResource).List(ctx, options)
		if err != nil {
			return page{}, err
		}
		return visitWhole(list, visit)
	}
	body, err := client.Get().Resource(r.Resource).VersionedParams(&options, metav1.ParameterCodec).Stream(ctx)
	if err != nil {
		return page{}, err
	}
	defer body.Close()
	answer := bufio.NewReaderSize(body, 64<<10)
	if start, _ := answer.Peek(len(protobufPrefix)); string(start) == protobufPrefix {
		return visitProtobuf(answer, r.GroupVersion().WithKind(string(r.Kind)), visit)
	}
	// A proxy in front of the API server may answer in JSON.
	data, err := io.ReadAll(answer)
	if err != nil {
		return page{}, err
	}
	list, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), data)
	if err != nil {
		return page{}, err
	}
	return visitWhole(list, visit)
}

func visitWhole(list runtime.Object, visit func(runtime.Object) error) (page, error) {
	accessor, err := meta.ListAccessor(list)
	if err != nil {
		return page{}, err
	}
	return page{ListMeta: metav1.ListMeta{ResourceVersion: accessor.GetResourceVersion(), Continue: accessor.GetContinue()}}, meta.EachListItem(list, visit)
}
