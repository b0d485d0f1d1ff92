package main

import (
	"context"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"
)

// A provisioner makes file system volumes for claims that have a selected node.
type provisioner struct {
	driver   csi.ControllerClient
	capacity *publisher
	claims   corelisters.PersistentVolumeClaimLister
	volumes  corelisters.PersistentVolumeLister
}

func (p *provisioner) Provision(ctx context.Context, o controller.ProvisionOptions) (*corev1.PersistentVolume, controller.ProvisioningState, error) {
	source, err := p.source(o.PVC)
	if err != nil {
		return nil, controller.ProvisioningNoChange, err
	}
	// Any node is allowed, so TopoLVM puts a clone beside its source even if another node was selected.
	nodes := &csi.TopologyRequirement{Preferred: []*csi.Topology{topology(o.SelectedNodeName)}}
	for _, node := range p.capacity.nodes() {
		nodes.Requisite = append(nodes.Requisite, topology(node))
	}
	fsType := o.StorageClass.Parameters["csi.storage.k8s.io/fstype"]
	resp, err := p.driver.CreateVolume(ctx, &csi.CreateVolumeRequest{
		Name: o.PVName, Parameters: o.StorageClass.Parameters, VolumeContentSource: source, AccessibilityRequirements: nodes,
		CapacityRange: &csi.CapacityRange{RequiredBytes: o.PVC.Spec.Resources.Requests.Storage().Value()},
		VolumeCapabilities: []*csi.VolumeCapability{{
			AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{FsType: fsType}},
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
		}},
	})
	if err != nil {
		p.capacity.refresh(p.capacity.nodes()...)
		return nil, stateAfter(err), err
	}
	node := resp.Volume.AccessibleTopology[0].Segments[topologyKey]
	p.capacity.refresh(node)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: o.PVName},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: o.PVC.Spec.AccessModes, PersistentVolumeReclaimPolicy: *o.StorageClass.ReclaimPolicy,
			Capacity: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(resp.Volume.CapacityBytes, resource.BinarySI)},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: resp.Volume.VolumeId, FSType: fsType},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: topologyKey, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		},
	}, controller.ProvisioningFinished, nil
}

// stateAfter has the selected node cleared only for lack of space.
func stateAfter(err error) controller.ProvisioningState {
	switch status.Code(err) {
	case codes.ResourceExhausted:
		return controller.ProvisioningReschedule
	case codes.Canceled, codes.DeadlineExceeded, codes.Unavailable, codes.Aborted:
		return controller.ProvisioningInBackground
	default:
		return controller.ProvisioningFinished
	}
}

// source is nil unless the claim is a clone.
func (p *provisioner) source(claim *corev1.PersistentVolumeClaim) (*csi.VolumeContentSource, error) {
	ref := claim.Spec.DataSource
	if ref == nil {
		return nil, nil
	}
	if ref.Kind != "PersistentVolumeClaim" {
		return nil, fmt.Errorf("this provisioner clones only claims, not a %s", ref.Kind)
	}
	original, err := p.claims.PersistentVolumeClaims(claim.Namespace).Get(ref.Name)
	if err != nil {
		return nil, err
	}
	volume, err := p.volumes.Get(original.Spec.VolumeName)
	if err != nil {
		return nil, fmt.Errorf("the volume of claim %s: %w", ref.Name, err)
	}
	return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{
		Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: volume.Spec.CSI.VolumeHandle},
	}}, nil
}

func (p *provisioner) Delete(ctx context.Context, volume *corev1.PersistentVolume) error {
	if _, err := p.driver.DeleteVolume(ctx, &csi.DeleteVolumeRequest{VolumeId: volume.Spec.CSI.VolumeHandle}); err != nil {
		return err
	}
	p.capacity.refresh(volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values...)
	return nil
}

func topology(node string) *csi.Topology {
	return &csi.Topology{Segments: map[string]string{topologyKey: node}}
}
