//go:build !linux

package cluster

import "testing"

// Isolated needs Linux.
func Isolated(t *testing.T) bool {
	t.Skip("only Linux has network namespaces")
	return false
}
