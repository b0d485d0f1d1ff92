package writer

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
)

const (
	wakeInterval   = time.Second
	wakeAnnotation = "berth.local/woken"
)

// A Waker makes kube-scheduler retry the pods that an extender turned down. It does
// so on any change to a CSIStorageCapacity, and one that selects no node does nothing else.
type Waker struct {
	cluster *kube.Cluster
	object  object.Key
	log     *zap.Logger
	wanted  chan struct{}
}

// NewWaker is nil if there is no object to touch.
func NewWaker(cluster *kube.Cluster, key object.Key, log *zap.Logger) *Waker {
	if key.Name == "" {
		return nil
	}
	return &Waker{cluster, key, log, make(chan struct{}, 1)}
}

// Wake asks for a wake and does not wait for it. It does nothing on nil.
func (w *Waker) Wake() {
	if w != nil {
		pace.Signal(w.wanted)
	}
}

// Run wakes kube-scheduler as asked, at most once in wakeInterval, until ctx ends.
func (w *Waker) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wanted:
		}
		pause := wakeInterval
		if err := w.touch(ctx); err != nil && ctx.Err() == nil {
			w.log.Warn("cannot wake kube-scheduler; check wake-object and the right to patch it", zap.Stringer("wake-object", w.object), zap.Error(err))
			w.Wake()
			pause *= 5
		}
		pace.Sleep(ctx, pause)
	}
}

func (w *Waker) touch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := w.cluster.Client.StorageV1().CSIStorageCapacities(w.object.Namespace)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, wakeAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := client.Patch(ctx, w.object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		inert := &storagev1.CSIStorageCapacity{ObjectMeta: metav1.ObjectMeta{Name: w.object.Name}, StorageClassName: "berth-wake"}
		if _, err = client.Create(ctx, inert, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			return nil // Another replica has just made it, which wakes as well.
		}
	}
	return err
}
