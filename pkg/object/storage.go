package object

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/placement"
)

const (
	defaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
	deviceClassSuffix          = "/device-class"
	fsTypeParameter            = "csi.storage.k8s.io/fstype"
	thinParameter              = "thinprovision"
)

// A StorageClass says who makes a claim's volume, and from which disk.
type StorageClass struct {
	Key
	Provisioner string
	// DeviceClass is empty unless TopoLVM is the provisioner and the class names one.
	DeviceClass          string
	WaitForFirstConsumer bool
	Default              bool
	// Created orders several default classes. It is RFC 3339 in UTC, so it sorts as text.
	Created string
	// FSType, Thin and Disk are the parameters that bear on how much of which disk a volume takes.
	FSType, Thin string
	Disk         Parameter
	// Parameters has the others that berth reads. It is nil if the class has none of them.
	Parameters *[]Parameter
	Expandable bool
	// Topologies is its allowedTopologies, or nil if volumes may be made anywhere.
	Topologies *Topologies
}

// Topologies selects the nodes that match any of its terms.
type Topologies []corev1.TopologySelectorTerm

// Selector is nil if the topologies are.
func (t *Topologies) Selector() *corev1.NodeSelector {
	if t == nil {
		return nil
	}
	selector := &corev1.NodeSelector{}
	for _, allowed := range *t {
		var term corev1.NodeSelectorTerm
		for _, label := range allowed.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: slices.Clone(label.Values)})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

// A Parameter is one of a StorageClass's. Its Key is in lower case.
type Parameter struct{ Key, Value string }

// The keys that Disk can have, in the order in which they are looked for.
const (
	VolumeGroupParameter = "volgroup"
	VolumeGroupPattern   = "vgpattern"
	PoolParameter        = "poolname"
)

// otherParameters are those that the table of drivers reads. No others are kept, since a class may have a password among them.
var otherParameters = []string{
	"allowremotevolumeaccess", "autoplace", "carina.storage.io/disk-group-name", "datalocality", "directpv.min.io/access-tier", "diskselector",
	"linstor.csi.linbit.com/allowremotevolumeaccess", "linstor.csi.linbit.com/autoplace", "linstor.csi.linbit.com/placementcount",
	"linstor.csi.linbit.com/storagepool", "placementcount", "poolpattern", "storage", "storagepool", "type", "volumegroup",
}

// Parameter is the value of the first of the keys that the class has, or empty. The keys are in lower case.
func (c *StorageClass) Parameter(keys ...string) string {
	for _, key := range keys {
		for _, p := range c.parameters() {
			if p.Key == key && p.Value != "" {
				return strings.TrimSpace(p.Value)
			}
		}
	}
	return ""
}

func (c *StorageClass) parameters() []Parameter {
	return append([]Parameter{{fsTypeParameter, c.FSType}, {thinParameter, c.Thin}, c.Disk}, ptr.Deref(c.Parameters, nil)...)
}

// Kind implements Object.
func (*StorageClass) Kind() Kind { return KindStorageClass }

type wireStorageClass struct {
	header
	Provisioner string                      `json:"provisioner"`
	Parameters  map[string]string           `json:"parameters,omitempty"`
	BindingMode storagev1.VolumeBindingMode `json:"volumeBindingMode,omitempty"`
	Topologies  Topologies                  `json:"allowedTopologies,omitempty"`
	Expandable  bool                        `json:"allowVolumeExpansion,omitempty"`
}

func (w wireStorageClass) object() (Object, error) {
	annotations := w.Metadata.Annotations
	class := &StorageClass{
		Key:                  w.Metadata.clusterWide(),
		Provisioner:          w.Provisioner,
		WaitForFirstConsumer: w.BindingMode == storagev1.VolumeBindingWaitForFirstConsumer,
		Default:              annotations[defaultClassAnnotation] == "true" || annotations[betaDefaultClassAnnotation] == "true",
		Created:              w.Metadata.CreationTimestamp,
		Expandable:           w.Expandable,
	}
	if len(w.Topologies) > 0 {
		class.Topologies = new(w.Topologies)
	}
	if slices.Contains(domains, placement.Domain(w.Provisioner)) {
		class.DeviceClass = w.Parameters[w.Provisioner+deviceClassSuffix]
	}
	// OpenEBS takes its keys in any letter case, as the provisioner does fstype.
	lower := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(w.Parameters)) {
		lower[strings.ToLower(key)] = w.Parameters[key]
	}
	class.FSType, class.Thin = cmp.Or(lower[fsTypeParameter], lower["fstype"]), lower[thinParameter]
	for _, key := range []string{VolumeGroupParameter, VolumeGroupPattern, PoolParameter} {
		if class.Disk.Key == "" && lower[key] != "" {
			class.Disk = Parameter{key, lower[key]}
		}
	}
	for _, key := range otherParameters {
		if lower[key] != "" {
			class.Parameters = new(append(ptr.Deref(class.Parameters, nil), Parameter{key, lower[key]}))
		}
	}
	return class, nil
}

func (c *StorageClass) encode() ([]byte, error) {
	w := wireStorageClass{header: headerOf(c), Provisioner: c.Provisioner, Expandable: c.Expandable}
	w.Metadata.CreationTimestamp = c.Created
	for _, p := range append(c.parameters(), Parameter{c.Provisioner + deviceClassSuffix, c.DeviceClass}) {
		w.Parameters = with(w.Parameters, p.Key, p.Value)
	}
	w.Topologies = ptr.Deref(c.Topologies, nil)
	if c.WaitForFirstConsumer {
		w.BindingMode = storagev1.VolumeBindingWaitForFirstConsumer
	}
	if c.Default {
		w.Metadata.Annotations = with(nil, defaultClassAnnotation, "true")
	}
	return json.Marshal(w)
}

// A Driver is a CSIDriver.
type Driver struct {
	Key
	PublishesCapacity bool
}

// Kind implements Object.
func (*Driver) Kind() Kind { return KindDriver }

type wireDriver struct {
	header
	Spec struct {
		StorageCapacity bool `json:"storageCapacity"`
	} `json:"spec"`
}

func (w wireDriver) object() (Object, error) {
	return &Driver{w.Metadata.clusterWide(), w.Spec.StorageCapacity}, nil
}

func (d *Driver) encode() ([]byte, error) {
	w := wireDriver{header: headerOf(d)}
	w.Spec.StorageCapacity = d.PublishesCapacity
	return json.Marshal(w)
}

// A Capacity is a CSIStorageCapacity: the free space of a StorageClass on some nodes.
type Capacity struct {
	Key
	Class string
	// Topology selects the nodes; nil selects none.
	Topology *metav1.LabelSelector
	Bytes    uint64
	// Maximum is the largest single volume, or nil if Bytes is the only bound.
	Maximum *uint64
}

// Kind implements Object.
func (*Capacity) Kind() Kind { return KindCapacity }

type wireCapacity struct {
	header
	Class    string                `json:"storageClassName"`
	Topology *metav1.LabelSelector `json:"nodeTopology,omitempty"`
	Capacity quantity              `json:"capacity,omitempty"`
	Maximum  quantity              `json:"maximumVolumeSize,omitempty"`
}

func (w wireCapacity) object() (Object, error) {
	bytes, bytesErr := w.Capacity.size("capacity")
	maximum, maximumErr := w.Maximum.size("maximumVolumeSize")
	capacity := &Capacity{Key: w.Metadata.namespaced(), Class: intern(w.Class), Topology: w.Topology, Bytes: bytes}
	if w.Maximum != "" {
		capacity.Maximum = &maximum
	}
	if w.Capacity == "" {
		capacity.Bytes = maximum
	}
	return capacity, errors.Join(bytesErr, maximumErr)
}

func (c *Capacity) encode() ([]byte, error) {
	w := wireCapacity{header: headerOf(c), Class: c.Class, Topology: c.Topology, Capacity: quantityOf(c.Bytes)}
	if c.Maximum != nil {
		w.Maximum = quantityOf(*c.Maximum)
	}
	return json.Marshal(w)
}
