package informer

import (
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSchedulerIsUpWhileItsLeaseIsRenewed(t *testing.T) {
	now := time.Now()
	lease := func(holder string, renewed time.Duration) coordinationv1.LeaseSpec {
		return coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: &metav1.MicroTime{Time: now.Add(renewed)}, LeaseDurationSeconds: new(int32(15))}
	}
	released := func(at time.Duration) coordinationv1.LeaseSpec {
		spec := lease("", at)
		spec.LeaseDurationSeconds = new(int32(1))
		return spec
	}
	type readings = []coordinationv1.LeaseSpec
	// The readings are 10 s apart, and the last is now.
	for name, tc := range map[string]struct {
		readings
		up bool
	}{
		"just renewed":                    {readings{lease("a", -time.Second)}, true},
		"left over from long ago":         {readings{lease("a", -time.Hour)}, false},
		"never held":                      {readings{{}}, false},
		"released to a standby":           {readings{lease("a", -10*time.Second), released(0)}, true},
		"first seen as it is released":    {readings{released(-time.Second)}, true},
		"released, and not taken":         {readings{lease("a", -30*time.Second), released(-20 * time.Second), released(-20 * time.Second), released(-20 * time.Second)}, false},
		"run out, as a standby waits for": {slices.Repeat(readings{lease("a", -20*time.Second)}, 3), true},
		"renewed by a clock that lags":    {readings{lease("a", -time.Hour), lease("a", -time.Hour+10*time.Second)}, true},
		"abandoned by a clock that led":   {slices.Repeat(readings{lease("a", time.Hour)}, 4), false},
	} {
		var w schedulerWatch
		for i, reading := range tc.readings {
			w.observe(reading, now.Add(time.Duration(i+1-len(tc.readings))*10*time.Second))
		}
		if w.up() != tc.up {
			t.Errorf("%s: up is %v", name, !tc.up)
		}
	}
}
