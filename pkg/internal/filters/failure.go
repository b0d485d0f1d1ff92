package filters

import (
	"github.com/berth/berth/pkg/internal/eligibility"
	"github.com/berth/berth/pkg/object"
)

// A Rule is one condition that a node must meet. The commands' JSON has its text.
type Rule = eligibility.Rule

// The rules, each with the Subject of its Failure.
const (
	Cordon       Rule = "cordon"
	Taint        Rule = "taint" // the taint
	NodeSelector Rule = "node-selector"
	NodeAffinity Rule = "node-affinity"
	Resource     Rule = "resource"           // the resource, of which there is Need and Free
	HostPort     Rule = "host-port"          // the protocol of the port, which is Need
	Affinity     Rule = "pod-affinity"       // the topology key
	AntiAffinity Rule = "anti-affinity"      // the topology key
	Spread       Rule = "topology-spread"    // the topology key. Need is the skew, or 0 if the node lacks the key, and Free the most
	SinglePod    Rule = "access-mode"        // the claim
	VolumeLimit  Rule = "volume-limit"       // the driver, for whose volumes there is Need and Free
	VolumeZone   Rule = "volume-zone"        // the volume
	Topology     Rule = "allowed-topologies" // the StorageClass
	NoVolume     Rule = "no-volume"          // the StorageClass
	NoCapacity   Rule = "no-capacity"        // the StorageClass
	Capacity     Rule = "capacity"           // the StorageClass, of which the claim asks for Need
)

// A Failure is a rule that a node breaks.
type Failure struct {
	Rule       Rule
	Subject    string
	Need, Free int64
	// Other is the pod that is in the way, if one is.
	Other object.Key
}
