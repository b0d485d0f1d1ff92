package inspect

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUsage(t *testing.T) {
	const gib = 1 << 30
	s := scene{
		ssdClass, nodeWith("a", 100), boundOn("made", "ssd", "host", "a"), boundOn("remote", "ebs", "zone", "a"),
		boundOn("grows", "ssd", "host", "a"),
		`{kind: PersistentVolumeClaim, metadata: {name: grows}, spec: {storageClassName: ssd, volumeName: pv-grows, resources: {requests: {storage: 15Gi}}}}`,
		claimOf("coming", "ssd", 20, "namespace: shop", sentTo("a")), claimOf("waits", "ssd", 40, "namespace: shop"),
		volumeOn("kept", "ssd", 1, "host", "a", "claimRef: {namespace: shop, name: gone, uid: u}"), volumeOn("spare", "ssd", 99, "host", "a"),
	}
	want := []namespaceUsage{
		{"default", "ssd", diskUsage{Claims: 2, Made: 20 * gib, Promised: 5 * gib}},
		{"shop", "ssd", diskUsage{Claims: 2, Made: gib, Released: gib, Promised: 20 * gib, Waiting: 40 * gib}},
	}
	for namespace, want := range map[string][]namespaceUsage{"": want, "shop": want[1:]} {
		r, err := s.open(t, Options{Namespace: namespace}).Usage()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, r.Usage, cmp.AllowUnexported(namespaceUsage{})); diff != "" {
			t.Errorf("-n %q: %s", namespace, diff)
		}
		expectWords(t, r, "shop ssd 2 1Gi 1Gi 20Gi 40Gi")
	}
}
