package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	claimKind    = "PersistentVolumeClaim"
	snapshotKind = "VolumeSnapshot"
	// twinLabel marks a populator's second claim.
	twinLabel = "example.com/populates"
)

// A source is a claim or a snapshot.
type source struct{ kind, name string }

// CloneOf is the Source of a claim that clones another.
func CloneOf(claim string) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{Kind: claimKind, Name: claim}
}

// RestoreOf is the Source of a claim that restores a VolumeSnapshot.
func RestoreOf(snapshot string) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{APIGroup: new("snapshot.storage.k8s.io"), Kind: snapshotKind, Name: snapshot}
}

// Populator is the Source of a claim that a volume populator fills.
func Populator() *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{APIGroup: new("example.com"), Kind: "Image", Name: "base"}
}

// AddSnapshots takes a VolumeSnapshot of each bound claim, under the claim's name. The kind must be defined.
func (c *Cluster) AddSnapshots(claims ...string) {
	c.T.Helper()
	var manifests []string
	p := c.provisioner
	p.mu.Lock()
	for _, claim := range claims {
		p.homes[source{snapshotKind, claim}] = p.homes[source{claimKind, claim}]
		manifests = append(manifests, fmt.Sprintf(
			"{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: %[1]q}, spec: {source: {persistentVolumeClaimName: %[1]q}}}", claim))
	}
	p.mu.Unlock()
	c.Apply(strings.Join(manifests, "\n---\n"))
}

// homeOf is the only node on which a copy of the source can be made. It is empty if the model knows of none. The caller holds mu.
func (p *provisioner) homeOf(from *corev1.TypedLocalObjectReference) string {
	if from == nil {
		return ""
	}
	return p.homes[source{from.Kind, from.Name}]
}

func populated(claim *corev1.PersistentVolumeClaim) bool {
	from := claim.Spec.DataSourceRef
	return from != nil && from.Kind != claimKind && from.Kind != snapshotKind
}

// populate has the volume made for a second claim on the same node, whose name ends in -prime. When the volume
// is filled, it moves to the first claim and the second is deleted. If the second is refused, the first is stuck.
func (p *provisioner) populate(v *volume, delay time.Duration, filling <-chan struct{}) {
	claims := p.Client.CoreV1().PersistentVolumeClaims(v.claim.Namespace)
	second := &corev1.PersistentVolumeClaim{Spec: v.claim.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: v.claim.Name + "-prime", Labels: map[string]string{twinLabel: v.claim.Name}, Annotations: map[string]string{SelectedNode: v.node},
	}}
	second.Spec.DataSource, second.Spec.DataSourceRef = nil, nil
	p.jitter()
	twin := &volume{claim: second, class: v.class, node: v.node}
	p.retry(func(ctx context.Context) (err error) {
		twin.claim, err = claims.Create(ctx, second, metav1.CreateOptions{})
		return err
	})
	if twin.claim.UID == "" || !p.sleep(delay) {
		return
	}
	if !p.make(twin, second.Spec.Resources.Requests.Storage().Value()) {
		p.strand(v)
		return
	}
	if !p.await(filling) {
		return
	}
	p.mu.Lock()
	v.size, v.disk, v.name = twin.size, twin.disk, twin.name
	p.mu.Unlock()
	p.retry(func(ctx context.Context) error {
		_, err := p.Client.CoreV1().PersistentVolumes().Patch(ctx, v.name, types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"claimRef":{"name":%q,"uid":%q}}}`, v.claim.Name, v.claim.UID), metav1.PatchOptions{})
		return err
	})
	p.jitter()
	p.bind(v, v.name, twin.size)
	p.retry(func(ctx context.Context) error { return claims.Delete(ctx, second.Name, metav1.DeleteOptions{}) })
}
