package informer

import (
	"bytes"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

func TestPackHalvesTheNumerousKinds(t *testing.T) {
	key, at := object.Key{Namespace: "shop", Name: "a\x01\n"}, time.Unix(1e9, 0)
	for _, o := range []object.Object{
		&object.Pod{Key: key, NodeName: "a"},
		&object.Claim{Key: key, UID: "u", SelectedNode: "a", Created: at, Capacity: 1, ClaimSpec: object.ClaimSpec{Class: new("c"), Size: 1, Volume: "v"}},
		&object.Volume{Key: object.Key{Name: "v"}, Class: "c", Size: 1, Sized: at, Claim: key, ClaimUID: "u", Node: "a"},
	} {
		data := object.Encode(o)
		if packed := pack(bytes.Clone(data)); 2*len(packed) > len(data) || !bytes.Equal(unpack(string(packed)), data) {
			t.Errorf("%s is packed as %q, and unpacked as %s", data, packed, unpack(string(packed)))
		}
	}
}
