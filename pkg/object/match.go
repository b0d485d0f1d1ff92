package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Terms is what a claim and an existing volume must agree on, beside their class, size and volume mode.
type Terms struct {
	AccessModes     []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	AttributesClass string                              `json:"volumeAttributesClassName,omitempty"`
	// Selector is a claim's.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

func (t Terms) orNil() *Terms {
	if len(t.AccessModes) == 0 && t.AttributesClass == "" && t.Selector == nil {
		return nil
	}
	return &t
}

// An Offer is the terms of a volume that no claim has taken.
type Offer struct {
	Terms
	Labels map[string]string
}

// Serves reports whether kube-scheduler would bind a claim of the volume's class to it, on a node that can reach it.
func (v *Volume) Serves(claim *Claim) bool {
	wants := ptr.Deref(claim.Terms, Terms{})
	if v.Offer == nil || v.Size < claim.Size || v.Block != claim.Block || v.Offer.AttributesClass != wants.AttributesClass {
		return false
	}
	if v.Claim.Name != "" {
		return v.Claim == claim.Key // It is set aside for one claim.
	}
	if wants.Selector != nil {
		if selector, err := metav1.LabelSelectorAsSelector(wants.Selector); err != nil || !selector.Matches(labels.Set(v.Offer.Labels)) {
			return false
		}
	}
	return !slices.ContainsFunc(wants.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(v.Offer.AccessModes, mode) })
}

// modeOf leaves out the default, Filesystem.
func modeOf(block bool) corev1.PersistentVolumeMode {
	if block {
		return corev1.PersistentVolumeBlock
	}
	return ""
}
