package informer

import (
	"context"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/pace"
	"github.com/berth/berth/pkg/object"
)

// absentRetry is how soon a CRD that is installed, or a right that is granted, is noticed.
const absentRetry = 15 * time.Second

// A watcher keeps one table of the mirror current. It is both the source and the store
// of a client-go Reflector: the list goes to the table page by page, trimmed, so that
// the cluster's whole objects are never in memory together.
type watcher struct {
	Resource
	cluster *Cluster
	mirror  *mirror
	table   *table
	log     *zap.Logger
}

func (w *watcher) run(ctx context.Context) {
	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, w), nil, w, cache.ReflectorOptions{
		Name:            w.Resource.Resource,
		TypeDescription: string(w.Kind),
		// The default backs off for up to a minute, and storage pods wait all that while.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 3 * time.Second},
	}).RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported tells the Reflector to call list. It would gather a streamed one whole.
func (*watcher) IsWatchListSemanticsUnSupported() bool { return true }

func (w *watcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for first := true; ; first = false {
		w.mirror.beginList(w.table)
		version, err := w.cluster.Visit(ctx, w.Resource, func(item runtime.Object) error { return w.store(item, true) })
		if err != nil && !w.Absent(err) {
			return nil, err
		}
		w.mirror.endList(w.table)
		if err == nil {
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
		}
		if first && apierrors.IsForbidden(err) {
			w.log.Warn("going on without a resource", zap.String("resource", w.Resource.Resource), zap.Error(err))
		}
		w.mirror.setCurrent(w.table, true)
		if !pace.Sleep(ctx, absentRetry) {
			return nil, ctx.Err()
		}
	}
}

func (w *watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	opened, err := w.cluster.Watch(ctx, w.Resource, options)
	w.mirror.setCurrent(w.table, err == nil || w.Absent(err))
	if err != nil {
		return nil, err
	}
	return observedWatch{opened, w}, nil
}

// An observedWatch notes its own end: the Reflector stops every watch that it leaves.
type observedWatch struct {
	watch.Interface
	watcher *watcher
}

func (o observedWatch) Stop() {
	o.watcher.mirror.setCurrent(o.watcher.table, false)
	o.Interface.Stop()
}

// store leaves out an object that it cannot read, so that one such object does not stop the feed.
func (w *watcher) store(item runtime.Object, present bool) error {
	accessor, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	key := object.Key{Namespace: accessor.GetNamespace(), Name: accessor.GetName()}.String()
	var trimmed object.Object
	if present {
		if trimmed, err = kube.Trim(w.Kind, item); err != nil {
			w.log.Warn("leaving out an object", zap.String("object", key), zap.Error(err))
		}
	}
	var data []byte
	if trimmed != nil {
		data = object.Encode(trimmed)
	}
	// Most events are of pods, but a request can be waiting only for one that is pending and has claims.
	pod, _ := trimmed.(*object.Pod)
	w.mirror.set(w.table, key, data, w.Kind != object.KindPod || pod != nil && len(pod.Volumes) > 0)
	return nil
}

// These implement cache.ReflectorStore, whose signatures are untyped.

func (w *watcher) Add(item any) error        { return w.store(item.(runtime.Object), true) }
func (w *watcher) Update(item any) error     { return w.store(item.(runtime.Object), true) }
func (w *watcher) Delete(item any) error     { return w.store(item.(runtime.Object), false) }
func (*watcher) Replace([]any, string) error { return nil }
func (*watcher) Resync() error               { return nil }
