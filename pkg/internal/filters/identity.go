package filters

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NamesANode tells the key of a node's own label from that of a zone or a pool, whose volumes outlive
// all of its nodes. It errs towards false, because a volume whose node is gone is taken to be lost.
func NamesANode(key string) bool {
	name := strings.ToLower(key[strings.LastIndexByte(key, '/')+1:])
	return slices.Contains([]string{"host", "hostname", "node", "nodename", "nodeid", metav1.ObjectNameField}, name)
}
