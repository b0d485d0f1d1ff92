package object

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	selectedNodeAnnotation  = "volume.kubernetes.io/selected-node"
	bindCompletedAnnotation = "pv.kubernetes.io/bind-completed"
	betaClassAnnotation     = "volume.beta.kubernetes.io/storage-class"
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
	Created      time.Time
	// Capacity is the size of a bound claim's volume as the claim's status gives it, or 0.
	Capacity uint64
	// GrowthFailed is set while the status says that the volume could not be expanded to Size.
	GrowthFailed bool
	// Deleting is set while only a finalizer keeps the claim. Encode drops it.
	Deleting bool
	Detail   ClaimDetail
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
	// Populated is set if the source is of another kind. A populator then has the volume made for a second claim.
	Populated bool
	Block     bool
	// Terms is nil once the claim is bound, or if it states none.
	Terms *Terms
}

// populatorKind stands for the kind of any populator's source.
const populatorKind Kind = "Populator"

// A Source is the claim that a claim clones or the snapshot that it restores.
type Source struct {
	Kind Kind `json:"kind"`
	Key
}

// Kind implements Object.
func (*Claim) Kind() Kind { return KindClaim }

type wireClaim struct {
	header
	Spec   wireClaimSpec   `json:"spec"`
	Status wireClaimStatus `json:"status,omitzero"`
}

type wireClaimStatus struct {
	Phase    corev1.PersistentVolumeClaimPhase `json:"phase,omitempty"`
	Capacity wireStorage                       `json:"capacity,omitzero"`
	Resize   struct {
		Storage corev1.ClaimResourceStatus `json:"storage"`
	} `json:"allocatedResourceStatuses,omitzero"`
	Conditions []wireCondition `json:"conditions,omitempty"`
}

type wireCondition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
}

// growthFailed also knows ControllerResizeFailed, the name of the infeasible state up to Kubernetes 1.30.
func (w wireClaimStatus) growthFailed() bool {
	return w.Resize.Storage == corev1.PersistentVolumeClaimControllerResizeInfeasible || w.Resize.Storage == "ControllerResizeFailed" ||
		slices.ContainsFunc(w.Conditions, func(c wireCondition) bool {
			return c.Type == string(corev1.PersistentVolumeClaimControllerResizeError) && c.Status == corev1.ConditionTrue
		})
}

type wireClaimSpec struct {
	Terms
	Mode      corev1.PersistentVolumeMode `json:"volumeMode,omitempty"`
	Class     *string                     `json:"storageClassName,omitempty"`
	Resources struct {
		Requests wireStorage `json:"requests"`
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
		Created:      timeOf(w.Metadata.CreationTimestamp),
		GrowthFailed: w.Status.growthFailed(),
		Deleting:     w.Metadata.DeletionTimestamp != "",
	}
	claim.Detail = ClaimDetail{
		SinglePod:  slices.Contains(w.Spec.AccessModes, corev1.ReadWriteOncePod),
		SingleNode: w.Spec.VolumeName != "" && len(w.Spec.AccessModes) == 1 && w.Spec.AccessModes[0] == corev1.ReadWriteOnce,
		Unconfirmed: w.Status.Phase == corev1.ClaimLost ||
			w.Status.Phase == corev1.ClaimPending && w.Spec.VolumeName != "" && w.Metadata.Annotations[bindCompletedAnnotation] == "",
	}
	for _, owner := range w.Metadata.OwnerReferences {
		if owner.Kind == KindPod {
			claim.OwnerUID = owner.UID
		}
	}
	var specErr, statusErr error
	claim.ClaimSpec, specErr = w.Spec.spec(claim.Namespace, w.Metadata.Annotations)
	claim.Capacity, statusErr = w.Status.Capacity.Storage.size("status.capacity.storage")
	return claim, errors.Join(specErr, statusErr)
}

func (w wireClaimSpec) spec(namespace string, annotations map[string]string) (spec ClaimSpec, err error) {
	if class, ok := annotations[betaClassAnnotation]; ok {
		w.Class = &class
	}
	if spec = (ClaimSpec{Class: w.Class, Volume: w.VolumeName}); w.Class != nil {
		*w.Class = intern(*w.Class)
	}
	if source := cmp.Or(w.DataSourceRef, w.DataSource); source != nil && (source.Kind == KindClaim || source.Kind == KindVolumeSnapshot) {
		spec.Source = &Source{source.Kind, Key{cmp.Or(source.Namespace, namespace), source.Name}}
	} else {
		spec.Populated = source != nil
	}
	if spec.Block = w.Mode == corev1.PersistentVolumeBlock; spec.Volume == "" {
		spec.Terms = w.orNil()
	}
	spec.Size, err = w.Resources.Requests.Storage.size("spec.resources.requests.storage")
	return spec, err
}

func (s *ClaimSpec) wire() wireClaimSpec {
	w := wireClaimSpec{Terms: ptr.Deref(s.Terms, Terms{}), Mode: modeOf(s.Block), Class: s.Class, VolumeName: s.Volume, DataSourceRef: s.Source}
	if s.Populated {
		w.DataSourceRef = &Source{Kind: populatorKind}
	}
	w.Resources.Requests = storageOf(s.Size)
	return w
}

func (c *Claim) encode() ([]byte, error) {
	w := wireClaim{headerOf(c), c.wire(), wireClaimStatus{Capacity: storageOf(c.Capacity)}}
	if c.GrowthFailed {
		w.Status.Resize.Storage = corev1.PersistentVolumeClaimControllerResizeInfeasible
	}
	w.Metadata.UID, w.Metadata.CreationTimestamp = c.UID, stampOf(c.Created)
	w.Metadata.Annotations = with(nil, selectedNodeAnnotation, c.SelectedNode)
	if c.OwnerUID != "" {
		w.Metadata.OwnerReferences = []owner{{Kind: KindPod, UID: c.OwnerUID}}
	}
	return json.Marshal(w)
}
