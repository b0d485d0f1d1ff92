package state

import (
	"iter"
	"math/bits"
	"slices"
)

// A NodeSet is a set of node ids.
type NodeSet []uint64

// Has is false for Unknown.
func (s NodeSet) Has(id int) bool { return id >= 0 && id/64 < len(s) && s[id/64]&(1<<(id%64)) != 0 }

// Add grows the set as needed.
func (s *NodeSet) Add(id int) {
	for len(*s) <= id/64 {
		*s = append(*s, 0)
	}
	(*s)[id/64] |= 1 << (id % 64)
}

// All yields the ids in order.
func (s NodeSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Remove does nothing for an id that the set lacks.
func (s NodeSet) Remove(id int) {
	if s.Has(id) {
		s[id/64] &^= 1 << (id % 64)
	}
}

// Empty reports whether the set has no id.
func (s NodeSet) Empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// Union returns a new set.
func (s NodeSet) Union(other NodeSet) NodeSet {
	union := slices.Clone(s)
	for id := range other.All() {
		union.Add(id)
	}
	return union
}

// Count is the number of ids.
func (s NodeSet) Count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}
