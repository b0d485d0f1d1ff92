package object

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/placement"
)

// A Volume is a PersistentVolume.
type Volume struct {
	Key
	Class string
	Size  uint64
	// Sized is when the volume was created or, if that is known, last expanded.
	Sized time.Time
	// Claim and ClaimUID are its claimRef, which stays when the claim is deleted.
	Claim    Key
	ClaimUID string
	// Retained is set if the volume outlives its claim.
	Retained bool
	Block    bool
	// Offer is nil unless a claim can still take the volume.
	Offer *Offer
	// Detail may be nil.
	Detail *VolumeDetail

	// At most one of the next three is set. Together they are the volume's node affinity.

	// Node is empty unless the volume is TopoLVM's.
	Node string
	// Label is for another driver's affinity to one value of one label, which is the usual kind.
	Label    Label
	Affinity *corev1.NodeSelector
}

// A Label is one label of a node.
type Label struct{ Key, Value string }

// Kind implements Object.
func (*Volume) Kind() Kind { return KindVolume }

// NodeAffinity is nil for a volume that every node can reach.
func (v *Volume) NodeAffinity() *corev1.NodeSelector {
	label := v.Label
	if v.Node != "" {
		label = Label{topologyKey(placement.CurrentDomain), v.Node}
	}
	if label.Key == "" {
		return v.Affinity
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{label.Value}}},
	}}}
}

type wireVolume struct {
	header
	Spec struct {
		Terms
		inTree
		CSI struct {
			Driver string `json:"driver"`
			Handle string `json:"volumeHandle"`
		} `json:"csi,omitzero"`
		Mode     corev1.PersistentVolumeMode `json:"volumeMode,omitempty"`
		Class    string                      `json:"storageClassName,omitempty"`
		Capacity wireStorage                 `json:"capacity,omitzero"`
		ClaimRef struct {
			Key
			UID string `json:"uid,omitempty"`
		} `json:"claimRef,omitzero"`
		ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"persistentVolumeReclaimPolicy,omitempty"`
		NodeAffinity  struct {
			Required *corev1.NodeSelector `json:"required"`
		} `json:"nodeAffinity,omitzero"`
	} `json:"spec,omitzero"`
	Status struct {
		Phase corev1.PersistentVolumePhase `json:"phase"`
	} `json:"status,omitzero"`
}

// managedFields is the only record that Kubernetes keeps of when a volume was expanded.
type managedFields struct {
	Time   string `json:"time"`
	Fields struct {
		Spec struct {
			Capacity *struct{} `json:"f:capacity"`
		} `json:"f:spec"`
	} `json:"fieldsV1"`
}

func topologyKey(domain placement.Domain) string { return "topology." + string(domain) + "/node" }

func (w wireVolume) object() (_ Object, err error) {
	ref := w.Spec.ClaimRef
	v := &Volume{
		Key: w.Metadata.clusterWide(), Class: intern(w.Spec.Class), Sized: timeOf(w.Metadata.CreationTimestamp),
		Claim: Key{intern(ref.Namespace), ref.Name}, ClaimUID: ref.UID, Retained: w.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain,
	}
	v.Block, v.Detail = w.Spec.Mode == corev1.PersistentVolumeBlock, w.detail()
	if v.Class != "" && ref.UID == "" && w.Metadata.DeletionTimestamp == "" && cmp.Or(w.Status.Phase, corev1.VolumeAvailable) == corev1.VolumeAvailable {
		v.Offer = &Offer{w.Spec.Terms, w.Metadata.Labels}
	}
	for _, write := range w.Metadata.ManagedFields {
		if at := timeOf(write.Time); write.Fields.Spec.Capacity != nil && at.After(v.Sized) {
			v.Sized = at
		}
	}
	if required := w.Spec.NodeAffinity.Required; required != nil {
		v.setAffinity(required)
	}
	v.Size, err = w.Spec.Capacity.Storage.size("spec.capacity.storage")
	return v, err
}

func (v *Volume) setAffinity(required *corev1.NodeSelector) {
	terms := required.NodeSelectorTerms
	for _, term := range terms {
		for _, match := range term.MatchExpressions {
			if match.Operator != corev1.NodeSelectorOpIn || len(match.Values) != 1 {
				continue
			}
			if slices.ContainsFunc(domains, func(d placement.Domain) bool { return match.Key == topologyKey(d) }) {
				v.Node = intern(match.Values[0])
				return
			}
			if len(terms) == 1 && len(term.MatchExpressions) == 1 && len(term.MatchFields) == 0 && match.Key != "" {
				v.Label = Label{intern(match.Key), intern(match.Values[0])}
				return
			}
		}
	}
	v.Affinity = required
}

func (v *Volume) encode() ([]byte, error) {
	w := wireVolume{header: headerOf(v)}
	w.Metadata.CreationTimestamp = stampOf(v.Sized)
	w.Spec.Class, w.Spec.Capacity, w.Spec.NodeAffinity.Required = v.Class, storageOf(v.Size), v.NodeAffinity()
	w.Spec.ClaimRef.Key, w.Spec.ClaimRef.UID = v.Claim, v.ClaimUID
	if w.Spec.Mode = modeOf(v.Block); v.Offer != nil {
		w.Spec.Terms, w.Metadata.Labels = v.Offer.Terms, v.Offer.Labels
	} else if v.Class != "" && v.ClaimUID == "" {
		w.Status.Phase = corev1.VolumePending
	}
	if v.Retained {
		w.Spec.ReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
	return json.Marshal(w)
}
