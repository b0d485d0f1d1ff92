package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/settings"
)

func snapshotOf(t *testing.T, documents ...string) *settings.Settings {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dump")
	if err := os.WriteFile(path, []byte(`{"kind":"Node","metadata":{"name":"a"}}`+strings.Join(documents, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := settings.Sources{Variables: map[string]string{"BERTH_SNAPSHOT": path}}.Load()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func podsNamed(keys ...string) (documents []string) {
	for _, key := range keys {
		namespace, name, _ := strings.Cut(key, "/")
		documents = append(documents, fmt.Sprintf(`{"kind":"Pod","metadata":{"namespace":%q,"name":%q}}`, namespace, name))
	}
	return documents
}

func TestNamesAsKubectlTakesThem(t *testing.T) {
	s := snapshotOf(t, podsNamed("default/db", "shop/db", "shop/web", "pod/odd")...)
	for _, tc := range []struct{ namespace, name, want string }{
		{"", "db", "default/db"},
		{"", "shop/db", "shop/db"},
		{"", "pod/db", "default/db"},
		{"", "pods/shop/db", "shop/db"},
		{"", "pod/odd", "pod/odd"},
		{"shop", "po/db", "shop/db"},
		{"shop", "default/db", `names the namespace "default", but --namespace is "shop"`},
		{"", "web", `there is no pod "default/web", but there is "shop/web"`},
	} {
		c, err := Open(t.Context(), s, Options{Namespace: tc.namespace})
		if err != nil {
			t.Fatal(err)
		}
		if pod, err := find[*object.Pod](c, tc.name); err == nil && pod.String() != tc.want || err != nil && (!strings.Contains(tc.want, " ") || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%+v: got %v, %v", tc, pod, err)
		}
	}
}

func TestADumpThatLacksAKindSaysWhich(t *testing.T) {
	const (
		pod   = `{"kind":"Pod","metadata":{"name":"p"},"spec":{"volumes":[{"persistentVolumeClaim":{"claimName":"c"}}]}}`
		claim = `{"kind":"PersistentVolumeClaim","metadata":{"name":"c"},"spec":{"storageClassName":"s","volumeName":"v"}}`
	)
	for dump, want := range map[string]string{
		"":                                 "<nil>",
		pod:                                "kubectl get persistentvolumeclaims -A -o json >> FILE",
		pod + `{"kind":"List","items":[]}`: "kubectl get --raw /api/v1/persistentvolumeclaims >> FILE",
		pod + `{"kind":"PersistentVolumeClaimList","items":[]}`: "<nil>",
		pod + claim: "no StorageClass and no PersistentVolume. Add what is missing: kubectl get storageclasses,persistentvolumes -A",
	} {
		c, err := Load(t.Context(), snapshotOf(t, dump))
		if err != nil {
			t.Fatal(err)
		}
		if err := c.require(object.KindClaim, object.KindStorageClass, object.KindVolume, object.KindVolumeSnapshot); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", dump, err, want)
		}
	}
	c, err := Load(t.Context(), snapshotOf(t, `{"kind":"CSIDriver","metadata":{"name":"d"},"spec":{"storageCapacity":true}}`))
	if err != nil || !strings.Contains(fmt.Sprint(c.Warnings), "kubectl get csistoragecapacities") {
		t.Fatalf("got %+v, %v", c, err)
	}
	if _, err := find[*object.StatefulSet](c, "sts/db"); !strings.Contains(fmt.Sprint(err), "kubectl get statefulsets") {
		t.Errorf("got %v", err)
	}
}

func TestCompletionFromADump(t *testing.T) {
	s := snapshotOf(t, append(podsNamed("default/db", "default/d$(x)", "default/web", "shop/cart"), `{"kind":"StatefulSet","metadata":{"name":"db"}}`)...)
	for _, tc := range []struct {
		kind        object.Kind
		typed, want string
	}{
		{object.KindPod, "", "db web"},
		{object.KindPod, "pod/d", "pod/db"},
		{object.KindPod, "shop/", "shop/cart"},
		{object.KindNode, "node/", "node/a"},
		{object.KindStatefulSet, "st", "statefulset/db"},
		{object.KindStatefulSet, "sts/", "sts/db"},
		{Namespaces, "", "default shop"},
	} {
		if got := strings.Join(Complete(t.Context(), s, Options{}, tc.kind, tc.typed), " "); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}
