package object

import "encoding/json"

// A VolumeSnapshot is a snapshot that a claim may restore.
type VolumeSnapshot struct {
	Key
	UID string
	// Claim is what it was taken of, in its namespace. It is empty for an imported snapshot.
	Claim string
}

// Kind implements Object.
func (*VolumeSnapshot) Kind() Kind { return KindVolumeSnapshot }

// SnapshotPrefix and a VolumeSnapshot's UID make the name of the LogicalVolume that holds its data.
const SnapshotPrefix = "snapshot-"

type wireVolumeSnapshot struct {
	header
	Spec struct {
		Source struct {
			Claim string `json:"persistentVolumeClaimName"`
		} `json:"source"`
	} `json:"spec,omitzero"`
}

func (w wireVolumeSnapshot) object() (Object, error) {
	return &VolumeSnapshot{w.Metadata.namespaced(), w.Metadata.UID, w.Spec.Source.Claim}, nil
}

func (s *VolumeSnapshot) encode() ([]byte, error) {
	w := wireVolumeSnapshot{header: headerOf(s)}
	w.Metadata.UID, w.Spec.Source.Claim = s.UID, s.Claim
	return json.Marshal(w)
}

// A LogicalVolume is TopoLVM's record of a volume or snapshot. It still gives a
// snapshot's node when the claim that it was taken of is gone.
type LogicalVolume struct {
	Key
	Node string
}

// Kind implements Object.
func (*LogicalVolume) Kind() Kind { return KindLogicalVolume }

type wireLogicalVolume struct {
	header
	Spec struct {
		NodeName string `json:"nodeName"`
	} `json:"spec,omitzero"`
}

func (w wireLogicalVolume) object() (Object, error) {
	return &LogicalVolume{w.Metadata.clusterWide(), intern(w.Spec.NodeName)}, nil
}

func (v *LogicalVolume) encode() ([]byte, error) {
	w := wireLogicalVolume{header: headerOf(v)}
	w.Spec.NodeName = v.Node
	return json.Marshal(w)
}
