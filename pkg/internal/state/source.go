package state

import (
	"cmp"
	"strings"

	"github.com/berth/berth/pkg/object"
)

// SourceNode is the node that holds the data of a clone's or a restore's source. It is
// empty if that cannot be told, and found is false if the source is unknown or has no volume yet.
// local is set for a driver that makes each volume on its claim's selected node and nowhere else.
func (t *Nodes) SourceNode(known *Objects, source object.Source, local bool) (node string, found bool) {
	if source.Kind == object.KindClaim {
		return t.claimNode(known, known.Claims[source.Key], local)
	}
	taken := known.VolumeSnapshots[source.Key]
	if taken == nil {
		return "", false
	}
	if volume := known.LogicalVolumes[Named(object.SnapshotPrefix+taken.UID)]; volume != nil {
		return volume.Node, true
	}
	if content := known.SnapshotContents[Named(taken.Content)]; content != nil {
		node = t.contentNode(known, content)
	}
	// A claim that is newer than the snapshot has only taken the name of its source.
	claim := known.Claims[object.Key{Namespace: source.Namespace, Name: taken.Claim}]
	if node == "" && claim != nil && (taken.Created.IsZero() || !claim.Created.After(taken.Created)) {
		node, _ = t.claimNode(known, claim, local)
	}
	return node, true
}

func (t *Nodes) claimNode(known *Objects, claim *object.Claim, local bool) (node string, found bool) {
	if claim == nil {
		return "", false
	}
	if volume := known.Volumes[Named(claim.Volume)]; volume != nil {
		node = t.NodeOf(volume)
	}
	if local {
		return cmp.Or(node, claim.SelectedNode), claim.SelectedNode != "" || claim.Volume != ""
	}
	return node, claim.Volume != ""
}

// contentNode also finds the node of a snapshot that was imported, as backup tools do. Most drivers
// name a volume after its PersistentVolume, and OpenEBS names a snapshot VOLUME@SNAPSHOT.
func (t *Nodes) contentNode(known *Objects, content *object.SnapshotContent) string {
	name, _, _ := strings.Cut(cmp.Or(content.VolumeHandle, content.Handle), "@")
	if volume := known.Volumes[Named(name)]; volume != nil {
		return t.NodeOf(volume)
	}
	if content.Handle != "" {
		for _, volume := range known.LogicalVolumes {
			if volume.Handle == content.Handle {
				return volume.Node
			}
		}
	}
	return ""
}
