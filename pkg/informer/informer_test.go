package informer

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func expectChanges(t *testing.T, m *mirror, want ...string) {
	t.Helper()
	updates, continuous := m.takeChanges()
	var got []string
	for _, u := range updates {
		got = append(got, fmt.Sprintf("%s %s", u.eventType[len("local.berth.object."):], unpacker.Replace(u.data)))
	}
	if diff := cmp.Diff(want, got); diff != "" || !continuous {
		t.Errorf("continuous %v (-want +got):\n%s", continuous, diff)
	}
}

// watcherOf has a mirror of its own, which is streaming.
func watcherOf(kind object.Kind) *watcher {
	m := newMirror([]kube.Resource{{Kind: kind}})
	m.takeAll()
	return &watcher{mirror: m, table: m.tables[0], log: zap.NewNop()}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestMirrorCoalescesPutsAndSendsDeletionsFirst(t *testing.T) {
	m := newMirror(make([]kube.Resource, 2))
	claims, nodes := m.tables[0], m.tables[1]
	put := func(t *table, data string) { m.see(t, sighting{key: data[:1], data: data}) }
	put(nodes, "a1")
	put(nodes, "b1")
	if all := m.takeAll(); len(all) != 3 {
		t.Errorf("the state is %q", all)
	}
	put(nodes, "a2")
	put(nodes, "a3")
	put(claims, "c1")
	m.see(nodes, sighting{key: "b", deleted: true})
	expectChanges(t, m, "delete b1", "put c1", "put a3")

	m.beginList(nodes)
	put(nodes, "a3")
	m.endList(nodes)
	m.beginList(claims)
	m.endList(claims)
	expectChanges(t, m, "delete c1")
}

func TestMirrorGivesUpOnAFunctionThatTakesNothing(t *testing.T) {
	w := watcherOf(object.KindPod)
	for i := range 3 * maxDeletes {
		w.mirror.see(w.table, sighting{key: strconv.Itoa(i), data: "pod"})
		w.mirror.see(w.table, sighting{key: strconv.Itoa(i), deleted: true})
	}
	if updates, continuous := w.mirror.takeChanges(); continuous || len(updates) > maxDeletes+1 {
		t.Errorf("%d updates were kept, continuous %v", len(updates), continuous)
	}
}

func TestEachDeletionIsSentWithItsLastState(t *testing.T) {
	claim := func(uid types.UID, node string) *corev1.PersistentVolumeClaim {
		return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: "data", UID: uid, Annotations: map[string]string{"volume.kubernetes.io/selected-node": node},
		}}
	}
	sent := func(uid, node string) string {
		return string(object.Encode(&object.Claim{Key: object.Key{Namespace: "ci", Name: "data"}, UID: uid, SelectedNode: node}))
	}
	w := watcherOf(object.KindClaim)
	must(t, w.Add(claim("1", "")))
	expectChanges(t, w.mirror, "put "+sent("1", ""))

	// The second claim comes and goes between two batches.
	must(t, w.Delete(claim("1", "a")), w.Add(claim("2", "")), w.Delete(claim("2", "b")), w.Add(claim("3", "c")))
	expectChanges(t, w.mirror, "delete "+sent("1", "a"), "delete "+sent("2", "b"), "put "+sent("3", "c"))

	// A list shows no deletion, only another UID.
	must(t, w.Add(claim("4", "")))
	expectChanges(t, w.mirror, "delete "+sent("3", "c"), "put "+sent("4", ""))
}

func TestBoundPodWithClaimsArrivesWithItsUID(t *testing.T) {
	w := watcherOf(object.KindPod)
	for _, uid := range []types.UID{"1", "2"} {
		must(t, w.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "db", UID: uid}, Spec: corev1.PodSpec{
			NodeName: "a", Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}},
		}}))
	}
	const pod = `{"kind":"Pod","metadata":{"namespace":"ci","name":"db","uid":"%d"},"spec":{"nodeName":"a"}}`
	expectChanges(t, w.mirror, fmt.Sprintf("delete "+pod, 1), fmt.Sprintf("put "+pod, 2))
}

func TestOnlyUsedFieldsMakeAnEvent(t *testing.T) {
	w := watcherOf(object.KindNode)
	m := w.mirror
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "1"}}
	heartbeat := node.DeepCopy()
	heartbeat.ResourceVersion, heartbeat.Status.Conditions = "2", []corev1.NodeCondition{{LastHeartbeatTime: metav1.Now()}}
	if err := w.Add(node); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, m, `put {"kind":"Node","metadata":{"name":"a"}}`)
	if err := w.Update(heartbeat); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, m)

	w.table.Kind = object.KindPod
	runner := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "r"}, Spec: corev1.PodSpec{
		NodeName: "a", Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}, {Name: placement.SameNodeVariable, Value: "true"}}}},
	}}
	if err := w.Add(runner); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, m, `put {"kind":"Pod","metadata":{"namespace":"ci","name":"r"},`+
		`"spec":{"nodeName":"a","containers":[{"env":[{"name":"ACTIONS_RUNNER_SAME_NODE_PREFERENCE","value":"true"}]}]}}`)
}
