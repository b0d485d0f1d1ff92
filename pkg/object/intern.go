package object

import (
	"hash/maphash"
	"sync/atomic"
)

var (
	recent     [1 << 15]atomic.Pointer[string]
	recentSeed = maphash.MakeSeed()
)

// intern shares the memory of strings that many objects repeat, such as nodes' names.
// A collision only costs a copy. Package unique would take an eighth of a sync's time.
func intern(s string) string {
	if s == "" || len(s) > 253 {
		return s
	}
	slot := &recent[maphash.String(recentSeed, s)%uint64(len(recent))]
	if shared := slot.Load(); shared != nil && *shared == s {
		return *shared
	}
	slot.Store(new(s))
	return s
}
