package object

import (
	"cmp"
	"encoding/json"
	"time"
)

// A VolumeSnapshot is a snapshot that a claim may restore.
type VolumeSnapshot struct {
	Key
	UID string
	// Claim is what it was taken of, in its namespace. It is empty for an imported snapshot.
	Claim string
	// Content names its VolumeSnapshotContent, if it has one yet.
	Content string
	Created time.Time
}

// Kind implements Object.
func (*VolumeSnapshot) Kind() Kind { return KindVolumeSnapshot }

// SnapshotPrefix and a VolumeSnapshot's UID make the name of the LogicalVolume that holds its data.
const SnapshotPrefix = "snapshot-"

type wireVolumeSnapshot struct {
	header
	Spec struct {
		Source struct {
			Claim   string `json:"persistentVolumeClaimName,omitempty"`
			Content string `json:"volumeSnapshotContentName,omitempty"`
		} `json:"source"`
	} `json:"spec,omitzero"`
	Status struct {
		Content string `json:"boundVolumeSnapshotContentName"`
	} `json:"status,omitzero"`
}

func (w wireVolumeSnapshot) object() (Object, error) {
	content := cmp.Or(w.Status.Content, w.Spec.Source.Content)
	return &VolumeSnapshot{w.Metadata.namespaced(), w.Metadata.UID, w.Spec.Source.Claim, content, timeOf(w.Metadata.CreationTimestamp)}, nil
}

func (s *VolumeSnapshot) encode() ([]byte, error) {
	w := wireVolumeSnapshot{header: headerOf(s)}
	w.Metadata.UID, w.Spec.Source.Claim = s.UID, s.Claim
	w.Metadata.CreationTimestamp, w.Status.Content = stampOf(s.Created), s.Content
	return json.Marshal(w)
}

// A SnapshotContent is a VolumeSnapshotContent: what the driver calls a snapshot, and the volume that it was taken of.
type SnapshotContent struct {
	Key
	Handle, VolumeHandle string
}

// Kind implements Object.
func (*SnapshotContent) Kind() Kind { return KindSnapshotContent }

type wireSnapshotContent struct {
	header
	Spec struct {
		Source struct {
			Handle       string `json:"snapshotHandle,omitempty"`
			VolumeHandle string `json:"volumeHandle,omitempty"`
		} `json:"source"`
	} `json:"spec,omitzero"`
}

func (w wireSnapshotContent) object() (Object, error) {
	return &SnapshotContent{w.Metadata.clusterWide(), w.Spec.Source.Handle, w.Spec.Source.VolumeHandle}, nil
}

func (c *SnapshotContent) encode() ([]byte, error) {
	w := wireSnapshotContent{header: headerOf(c)}
	w.Spec.Source.Handle, w.Spec.Source.VolumeHandle = c.Handle, c.VolumeHandle
	return json.Marshal(w)
}

// A LogicalVolume is TopoLVM's record of a volume or snapshot. It still gives a
// snapshot's node when the claim that it was taken of is gone.
type LogicalVolume struct {
	Key
	Node string
	// Handle is what a VolumeSnapshotContent calls it.
	Handle string
}

// Kind implements Object.
func (*LogicalVolume) Kind() Kind { return KindLogicalVolume }

type wireLogicalVolume struct {
	header
	Spec struct {
		NodeName string `json:"nodeName"`
	} `json:"spec,omitzero"`
	Status struct {
		VolumeID string `json:"volumeID"`
	} `json:"status,omitzero"`
}

func (w wireLogicalVolume) object() (Object, error) {
	return &LogicalVolume{w.Metadata.clusterWide(), intern(w.Spec.NodeName), w.Status.VolumeID}, nil
}

func (v *LogicalVolume) encode() ([]byte, error) {
	w := wireLogicalVolume{header: headerOf(v)}
	w.Spec.NodeName, w.Status.VolumeID = v.Node, v.Handle
	return json.Marshal(w)
}
