package informer

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	wakeInterval   = time.Second
	wakeAnnotation = "berth.local/woken"
)

// wakeScheduler makes kube-scheduler retry the pods that an extender turned down. It does
// so on any change to a CSIStorageCapacity, and one that selects no node does nothing else.
func (in *Informer) wakeScheduler(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-in.wake:
		}
		pause := wakeInterval
		if err := in.touch(ctx); err != nil && ctx.Err() == nil {
			in.telemetry.Log.Warn("cannot wake kube-scheduler", zap.Stringer("wake-object", in.wakeObject), zap.Error(err))
			signal(in.wake)
			pause *= 5
		}
		sleep(ctx, pause)
	}
}

func (in *Informer) touch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := in.cluster.Client.StorageV1().CSIStorageCapacities(in.wakeObject.Namespace)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, wakeAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := client.Patch(ctx, in.wakeObject.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		inert := &storagev1.CSIStorageCapacity{ObjectMeta: metav1.ObjectMeta{Name: in.wakeObject.Name}, StorageClassName: "berth-wake"}
		if _, err = client.Create(ctx, inert, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			return nil // Another replica has just made it, which wakes as well.
		}
	}
	return err
}
