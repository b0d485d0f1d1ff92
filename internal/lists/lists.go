// Package lists has the two operations on lists that package slices lacks, and that berth needs in many places.
package lists

import (
	"iter"
	"reflect"
	"slices"
)

// Include appends those of the items that the list does not have yet. It compares them deeply.
func Include[List ~[]T, T any](list *List, items ...T) {
	for _, item := range items {
		if !slices.ContainsFunc(*list, func(other T) bool { return reflect.DeepEqual(item, other) }) {
			*list = append(*list, item)
		}
	}
}

// Where yields those of the items that meet a condition.
func Where[T any](items iter.Seq[T], meets func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item := range items {
			if meets(item) && !yield(item) {
				return
			}
		}
	}
}
