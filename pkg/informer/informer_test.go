package informer

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func expectChanges(t *testing.T, m *mirror, want ...string) {
	t.Helper()
	updates, continuous := m.takeChanges()
	var got []string
	for _, u := range updates {
		got = append(got, fmt.Sprintf("%s %s", u.eventType[len("local.berth.object."):], u.data))
	}
	if diff := cmp.Diff(want, got); diff != "" || !continuous {
		t.Errorf("continuous %v (-want +got):\n%s", continuous, diff)
	}
}

func TestMirrorCoalescesByKey(t *testing.T) {
	m := newMirror(2)
	claims, nodes := m.tables[0], m.tables[1]
	m.set(nodes, "a", []byte("a1"), true)
	if all := m.takeAll(); len(all) != 3 {
		t.Errorf("the state is %q", all)
	}
	m.set(nodes, "a", []byte("a2"), true)
	m.set(nodes, "a", []byte("a3"), true)
	m.set(claims, "c", []byte("c1"), true)
	expectChanges(t, m, "put c1", "put a3")

	m.beginList(nodes)
	m.set(nodes, "a", []byte("a3"), true)
	m.endList(nodes)
	m.beginList(claims)
	m.endList(claims)
	expectChanges(t, m, "delete c1")
}

func TestMirrorGivesUpOnAFunctionThatTakesNothing(t *testing.T) {
	m := newMirror(1)
	m.takeAll()
	for i := range 3 * maxDeletes {
		m.set(m.tables[0], strconv.Itoa(i), []byte("pod"), true)
		m.set(m.tables[0], strconv.Itoa(i), nil, true)
	}
	if updates, continuous := m.takeChanges(); continuous || len(updates) > maxDeletes+1 {
		t.Errorf("%d updates were kept, continuous %v", len(updates), continuous)
	}
}

func TestOnlyUsedFieldsMakeAnEvent(t *testing.T) {
	m := newMirror(1)
	m.takeAll()
	w := &watcher{Resource: Resource{Kind: object.KindNode}, mirror: m, table: m.tables[0]}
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

	w.Kind = object.KindPod
	runner := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "r"}, Spec: corev1.PodSpec{
		NodeName: "a", Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}, {Name: placement.SameNodeVariable, Value: "true"}}}},
	}}
	if err := w.Add(runner); err != nil {
		t.Fatal(err)
	}
	expectChanges(t, m, `put {"kind":"Pod","metadata":{"namespace":"ci","name":"r"},`+
		`"spec":{"nodeName":"a","containers":[{"env":[{"name":"ACTIONS_RUNNER_SAME_NODE_PREFERENCE","value":"true"}]}]}}`)
}
