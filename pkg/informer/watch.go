package informer

import (
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/internal/placeholder"
	"github.com/berth/berth/pkg/object"
)

const (
	// A kind that is absent is asked for again after firstRetry, and then at ever longer intervals.
	// lastRetry is how soon a CRD that is installed, or a right that is granted, is noticed.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 15 * time.Second
	// doubtedDenials is how many answers of 403 are put down to an API server that is starting.
	doubtedDenials = 2
)

// A source is the part of a Cluster that a watcher uses.
type source interface {
	Visit(context.Context, kube.Resource, func(runtime.Object) error) (version string, err error)
	Watch(context.Context, kube.Resource, metav1.ListOptions) (watch.Interface, error)
	Lacks(context.Context, kube.Resource) bool
}

// A watcher keeps one table of the mirror current. It is both the source and the store
// of a client-go Reflector: the list goes to the table page by page, trimmed, so that
// the cluster's whole objects are never in memory together.
type watcher struct {
	cluster source
	mirror  *mirror
	table   *table
	log     *zap.Logger
	extras  kube.Extras
	// sawPlaceholder takes the namespace of each placeholder pod, of which the function is not told.
	sawPlaceholder func(namespace string)
	// listed is set once a list has succeeded. From then on, an error does not mean that there are no objects.
	listed bool
	// runnersKeepRoom is set once a runner has asked for room for its job.
	runnersKeepRoom bool
}

func (w *watcher) run(ctx context.Context) {
	calls := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(calls, w), nil, w, cache.ReflectorOptions{
		Name:            w.table.Resource.Resource,
		TypeDescription: string(w.table.Kind),
		// The default backs off for up to a minute, and storage pods wait all that while.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 3 * time.Second},
	}).RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported tells the Reflector to call list. It would gather a streamed one whole.
func (*watcher) IsWatchListSemanticsUnSupported() bool { return true }

// list does not return while the kind is absent.
func (w *watcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for denials, pause := 0, firstRetry; ; pause = min(2*pause, lastRetry) {
		w.mirror.beginList(w.table)
		version, err := w.cluster.Visit(ctx, w.table.Resource, func(item runtime.Object) error { return w.store(item, false) })
		denied := apierrors.IsForbidden(err)
		switch {
		case err == nil:
			w.listed = true
			w.mirror.endList(w.table)
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
		case !w.table.Absent(err) || w.listed && (denied || !w.cluster.Lacks(ctx, w.table.Resource)):
			w.mirror.setState(w.table, failing)
			return nil, err
		case denied && denials < doubtedDenials:
			denials++
		default:
			if denied && denials == doubtedDenials {
				w.log.Warn("going on without a resource; check the right to list and watch it", zap.String("resource", w.table.Resource.Resource), zap.Error(err))
				denials++
			}
			w.listed = false
			w.mirror.endList(w.table)
			w.mirror.setState(w.table, following)
		}
		if !pace.Sleep(ctx, pause) {
			return nil, ctx.Err()
		}
	}
}

func (w *watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	opened, err := w.cluster.Watch(ctx, w.table.Resource, options)
	if err != nil {
		w.mirror.setState(w.table, failing)
		return nil, err
	}
	w.mirror.setState(w.table, following)
	return observedWatch{opened, w}, nil
}

// An observedWatch notes its own end: the Reflector stops every watch that it leaves.
type observedWatch struct {
	watch.Interface
	watcher *watcher
}

func (o observedWatch) Stop() {
	o.watcher.mirror.setState(o.watcher.table, opening)
	o.Interface.Stop()
}

// store leaves out an object that it cannot read, so that one such object does not stop the feed.
func (w *watcher) store(item runtime.Object, deleted bool) error {
	if pod, isPod := item.(*corev1.Pod); isPod && placeholder.Is(pod) && pod.Spec.NodeName == "" {
		w.sawPlaceholder(pod.Namespace)
		return nil
	}
	accessor, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	seen := sighting{
		key: object.Key{Namespace: accessor.GetNamespace(), Name: accessor.GetName()}.String(),
		uid: string(accessor.GetUID()), deleted: deleted,
	}
	trimmed, err := kube.Trim(w.table.Kind, item, w.extras)
	if err != nil {
		w.log.Warn("leaving out an object; correct the field that the error names", zap.String("object", seen.key), zap.Error(err))
	}
	if trimmed != nil {
		seen.data = packer.Replace(string(object.Encode(trimmed)))
	}
	// Most events are of pods. Until runners keep room, a request can be waiting only for one that is pending and has claims.
	pod, _ := trimmed.(*object.Pod)
	w.runnersKeepRoom = w.runnersKeepRoom || pod != nil && pod.JobRequests != ""
	seen.urgent = w.table.Kind != object.KindPod || w.runnersKeepRoom || w.extras.Claims || pod != nil && len(pod.Volumes) > 0
	w.mirror.see(w.table, seen)
	return nil
}

// These implement cache.ReflectorStore, whose signatures are untyped.

func (w *watcher) Add(item any) error        { return w.store(item.(runtime.Object), false) }
func (w *watcher) Update(item any) error     { return w.store(item.(runtime.Object), false) }
func (w *watcher) Delete(item any) error     { return w.store(item.(runtime.Object), true) }
func (*watcher) Replace([]any, string) error { return nil }
func (*watcher) Resync() error               { return nil }
