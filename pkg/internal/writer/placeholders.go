package writer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/placeholder"
	"github.com/berth/berth/pkg/settings"
)

const (
	// pullInterval is short, because a placeholder that outstays its need can buy a node.
	pullInterval = 200 * time.Millisecond
	// failurePause follows a write that failed.
	failurePause = 5 * time.Second
	// maxNamespaces bounds those in which look-alikes can have us search.
	maxNamespaces = 16
)

// Placeholders makes the placeholder pods that exist those that the function wants.
// It keeps nothing between runs: the pods' names say what they are for.
type Placeholders struct {
	client   kubernetes.Interface
	settings *settings.Settings
	log      *zap.Logger

	// mu guards the field below.
	mu sync.Mutex
	// changed has the namespaces in which a placeholder has come, gone or changed since they were last read.
	changed map[string]bool
}

// NewPlaceholders writes nothing yet.
func NewPlaceholders(client kubernetes.Interface, s *settings.Settings, log *zap.Logger) *Placeholders {
	return &Placeholders{client: client, settings: s, log: log, changed: map[string]bool{}}
}

// Saw notes a placeholder that the watch of pods shows. So one that is left over is found even with the feature off.
func (p *Placeholders) Saw(namespace string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if own := p.settings.PlaceholderNamespace; namespace == own || own == "" && len(p.changed) < maxNamespaces {
		p.changed[namespace] = true
	}
}

func (p *Placeholders) pending(take bool) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	namespaces := slices.Collect(maps.Keys(p.changed))
	if take {
		clear(p.changed)
	}
	return namespaces
}

// Run returns when ctx ends. It leaves the placeholders to the next owner, or the autoscaler would remove the nodes that are on their way.
func (p *Placeholders) Run(ctx context.Context, pull events.Puller) {
	for written := ""; pace.Sleep(ctx, pullInterval); {
		if p.settings.Autoscaler == "" && len(p.pending(false)) == 0 {
			continue
		}
		wanted, err := pull(ctx)
		if err != nil {
			written = "" // Another replica may write meanwhile. The feed reports a function that is out of reach.
			continue
		}
		if wanted.Version != written {
			written = wanted.Version
			p.Saw(p.settings.PlaceholderNamespace)
		}
		for _, namespace := range slices.DeleteFunc(p.pending(true), func(name string) bool { return name == "" }) {
			err := p.reconcile(ctx, namespace, wanted)
			if err == nil || ctx.Err() != nil {
				continue
			}
			p.log.Warn("cannot write the placeholder pods; run berth doctor", zap.String("namespace", namespace), zap.Error(err))
			if p.settings.Autoscaler != "" || !apierrors.IsForbidden(err) {
				p.Saw(namespace)
			}
			pace.Sleep(ctx, failurePause)
		}
	}
}

// reconcile deletes before it creates, or the autoscaler would see both lots.
func (p *Placeholders) reconcile(ctx context.Context, namespace string, wanted *events.Wanted) error {
	ctx, cancel := context.WithTimeout(ctx, 10*requestTimeout)
	defer cancel()
	var missing []*corev1.Pod
	if p.settings.Autoscaler != "" {
		missing = placeholder.Pods(wanted.Placeholders, namespace, p.settings.Autoscaler)
	}
	client := p.client.CoreV1().Pods(namespace)
	existing, err := client.List(ctx, metav1.ListOptions{LabelSelector: placeholder.Label + "=" + placeholder.Name})
	if err != nil {
		return err
	}
	var unmarked []string
	for i := range existing.Items {
		pod := &existing.Items[i]
		switch own := slices.IndexFunc(missing, func(m *corev1.Pod) bool { return m.Name == pod.Name }); {
		case own >= 0:
			if missing = slices.Delete(missing, own, own+1); len(pod.Status.Conditions) == 0 {
				unmarked = append(unmarked, pod.Name)
			}
		case placeholder.Is(pod):
			if err := client.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
			p.log.Info("withdrew a placeholder", zap.String("pod", pod.Name))
		}
	}
	var failures []error // One pod that is refused must not stop the others.
	for _, pod := range missing {
		if _, err := client.Create(ctx, pod, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			failures = append(failures, err)
			continue
		}
		p.log.Info("asked for a node", zap.String("pod", pod.Name))
		unmarked = append(unmarked, pod.Name)
	}
	// Autoscalers act only on a pod that a scheduler has given up on.
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"False","reason":%q,"lastTransitionTime":%q,"message":%q}]}}`,
		corev1.PodScheduled, corev1.PodReasonUnschedulable, time.Now().UTC().Format(time.RFC3339), "This pod never runs. It asks the autoscaler for a node for pods that lack local disk.")
	for _, name := range unmarked {
		_, err := client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
