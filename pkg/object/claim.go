package object

import (
	"cmp"
	"encoding/json"
)

const (
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	betaClassAnnotation    = "volume.beta.kubernetes.io/storage-class"
)

// A Claim is a PersistentVolumeClaim.
type Claim struct {
	Key
	ClaimSpec
	UID string
	// OwnerUID is the pod that an ephemeral volume's claim was made for.
	OwnerUID string
	// SelectedNode is where kube-scheduler has asked for the volume to be made.
	SelectedNode string
}

// A ClaimSpec is what a claim, or the template of one, asks for.
type ClaimSpec struct {
	// Class is nil for the default StorageClass, and empty for none.
	Class *string
	// Size is 0 if the claim states none.
	Size uint64
	// Volume names the PersistentVolume of a claim that is bound.
	Volume string
	Source *Source
}

// A Source is the claim that a claim clones or the snapshot that it restores.
type Source struct {
	Kind Kind `json:"kind"`
	Key
}

// Kind implements Object.
func (*Claim) Kind() Kind { return KindClaim }

type wireClaim struct {
	header
	Spec wireClaimSpec `json:"spec"`
}

type wireClaimSpec struct {
	Class     *string `json:"storageClassName,omitempty"`
	Resources struct {
		Requests struct {
			Storage quantity `json:"storage"`
		} `json:"requests"`
	} `json:"resources,omitzero"`
	VolumeName    string  `json:"volumeName,omitempty"`
	DataSource    *Source `json:"dataSource,omitempty"`
	DataSourceRef *Source `json:"dataSourceRef,omitempty"`
}

func (w wireClaim) object() (Object, error) {
	claim := &Claim{
		Key:          w.Metadata.namespaced(),
		UID:          w.Metadata.UID,
		SelectedNode: intern(w.Metadata.Annotations[selectedNodeAnnotation]),
	}
	if class, ok := w.Metadata.Annotations[betaClassAnnotation]; ok {
		w.Spec.Class = &class
	}
	for _, owner := range w.Metadata.OwnerReferences {
		if owner.Kind == KindPod {
			claim.OwnerUID = owner.UID
		}
	}
	var err error
	claim.ClaimSpec, err = w.Spec.spec(claim.Namespace)
	return claim, err
}

func (w wireClaimSpec) spec(namespace string) (spec ClaimSpec, err error) {
	spec = ClaimSpec{Class: w.Class, Volume: w.VolumeName}
	if source := cmp.Or(w.DataSourceRef, w.DataSource); source != nil && (source.Kind == KindClaim || source.Kind == KindVolumeSnapshot) {
		spec.Source = &Source{source.Kind, Key{cmp.Or(source.Namespace, namespace), source.Name}}
	}
	spec.Size, err = w.Resources.Requests.Storage.size("spec.resources.requests.storage")
	return spec, err
}

func (s *ClaimSpec) wire() wireClaimSpec {
	w := wireClaimSpec{Class: s.Class, VolumeName: s.Volume, DataSourceRef: s.Source}
	if s.Size > 0 {
		w.Resources.Requests.Storage = quantityOf(s.Size)
	}
	return w
}

func (c *Claim) encode() ([]byte, error) {
	w := wireClaim{headerOf(c), c.wire()}
	w.Metadata.UID = c.UID
	w.Metadata.Annotations = with(nil, selectedNodeAnnotation, c.SelectedNode)
	if c.OwnerUID != "" {
		w.Metadata.OwnerReferences = []owner{{KindPod, c.OwnerUID}}
	}
	return json.Marshal(w)
}
