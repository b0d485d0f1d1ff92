package informer

import (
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
		data := string(object.Encode(o))
		if packed := packer.Replace(data); 2*len(packed) > len(data) || unpacker.Replace(packed) != data {
			t.Errorf("%s is packed as %q, and unpacked as %s", data, packed, unpacker.Replace(packed))
		}
	}
}
