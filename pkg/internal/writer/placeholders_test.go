package writer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/settings"
)

// A fakePods is one namespace's pods. It notes each write.
type fakePods struct {
	typedv1.PodInterface
	pods   []corev1.Pod
	writes []string
	// failing is a kind of write that fails once.
	failing string
}

type fakeClient struct {
	kubernetes.Interface
	core fakeCore
}

type fakeCore struct {
	typedv1.CoreV1Interface
	pods *fakePods
}

func (c fakeClient) CoreV1() typedv1.CoreV1Interface { return c.core }
func (c fakeCore) Pods(string) typedv1.PodInterface  { return c.pods }

func (f *fakePods) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{Items: slices.Clone(f.pods)}, nil
}

func (f *fakePods) write(kind, name string, do func(index int)) error {
	if f.failing == kind {
		f.failing, f.writes = "", append(f.writes, "failure")
		return errors.New("the API server is away")
	}
	f.writes = append(f.writes, kind)
	do(slices.IndexFunc(f.pods, func(pod corev1.Pod) bool { return pod.Name == name }))
	return nil
}

func (f *fakePods) Create(_ context.Context, pod *corev1.Pod, _ metav1.CreateOptions) (*corev1.Pod, error) {
	return pod, f.write("create", pod.Name, func(int) { f.pods = append(f.pods, *pod) })
}

func (f *fakePods) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	return f.write("delete", name, func(i int) { f.pods = slices.Delete(f.pods, i, i+1) })
}

func (f *fakePods) Patch(_ context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	return nil, f.write("mark", name, func(i int) { f.pods[i].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled}} })
}

func TestPlaceholdersFollowTheFunction(t *testing.T) {
	excluding := func(count int, hostname string) *events.Wanted {
		return events.NewWanted(slices.Repeat([]engine.Placeholder{{Exclude: []string{hostname}}}, count))
	}
	on, off := &settings.Settings{Autoscaler: settings.Karpenter, PlaceholderNamespace: "own"}, &settings.Settings{}
	pods := &fakePods{pods: []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "someone-elses"}}}}
	// Each step is a new sidecar, which finds the pods of the one before.
	for _, step := range []struct {
		name            string
		settings        *settings.Settings
		wanted          *events.Wanted
		failing, writes string
	}{
		{"two are wanted", on, excluding(2, "a"), "", "create create mark mark"},
		{"a restart", on, excluding(2, "a"), "", ""},
		{"the function has no say", on, nil, "", ""},
		{"one fewer", on, excluding(1, "a"), "", "delete"},
		{"the old one cannot be deleted at first", on, excluding(1, "b"), "delete", "failure delete create mark"},
		{"one is refused at first", on, excluding(3, "b"), "create", "failure create mark create mark"},
		{"one is left unmarked", on, excluding(4, "b"), "mark", "create failure mark"},
		{"the feature is off", off, excluding(4, "b"), "", "delete delete delete delete"},
	} {
		synctest.Test(t, func(t *testing.T) {
			pods.writes, pods.failing = nil, step.failing
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			p := NewPlaceholders(fakeClient{core: fakeCore{pods: pods}}, step.settings, zap.NewNop())
			p.Saw("own")
			p.Run(ctx, func(context.Context) (*events.Wanted, error) {
				if step.wanted == nil {
					return nil, events.ErrNoSay
				}
				return step.wanted, nil
			})
			if got := strings.Join(pods.writes, " "); got != step.writes {
				t.Errorf("%s: the writes are %q, want %q", step.name, got, step.writes)
			}
		})
	}
}
