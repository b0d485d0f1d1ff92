package function

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A claim arrives each minute and gets its volume within the next, while the free space is published 3 minutes late.
// The number of reservations then stands still, which must not be taken for a stuck provisioner.
func TestOnlyAStuckClaimGrowsOld(t *testing.T) {
	const lag, disk, size = 3, 1000 << 30, 1 << 30
	now := time.Unix(1e9, 0)
	e := engine.New(engine.Config{Mode: engine.Live, Policy: placement.Policy{CapacityLag: lag * time.Minute}}, func() time.Time { return now })
	e.Apply(engine.Sync([]object.Object{&object.StorageClass{Key: object.Key{Name: "ssd"}, Provisioner: "topolvm.io", Default: true}})...)
	put := func(o object.Object) {
		e.Apply(engine.Change{Op: engine.Put, Object: o}, engine.Change{Op: engine.Heartbeat})
	}
	claim := func(name, volume string) *object.Claim {
		return &object.Claim{Key: object.Key{Name: name}, UID: name, SelectedNode: "a", ClaimSpec: object.ClaimSpec{Size: size, Volume: volume}}
	}
	var p provisioning
	var reservations []int
	minutes := func(from, to int) (longest time.Duration) {
		for i := from; i < to; i++ {
			put(&object.Node{Key: object.Key{Name: "a"}, Capacity: map[string]string{"capacity.topolvm.io/00default": fmt.Sprint(disk - max(0, i-lag+1)*size)}})
			put(claim(fmt.Sprint(i), ""))
			longest, reservations = max(longest, p.longest(now, e.Provisioning())), append(reservations, e.Stats().Reservations)
			put(claim(fmt.Sprint(i), fmt.Sprint("pv-", i)))
			now = now.Add(time.Minute)
		}
		return longest
	}
	if longest := minutes(0, 20); longest != 0 {
		t.Errorf("a healthy cluster has a claim that waits for %v", longest)
	}
	if steady := reservations[10:]; slices.Min(steady) == 0 || slices.Min(steady) != slices.Max(steady) {
		t.Errorf("the reservations are %v, and should stand still above 0", steady)
	}
	put(claim("stuck", ""))
	if longest := minutes(20, 31); longest != 10*time.Minute {
		t.Errorf("the stuck claim has waited for %v, want 10m", longest)
	}
}
