package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The drivers that the model knows beside TopoLVM. It takes nothing from berth's own table of drivers, which it is there to check.
const (
	OpenEBSLVM = "local.csi.openebs.io"
	OpenEBSZFS = "zfs.csi.openebs.io"
)

// FSType is the parameter that names a class's file system.
const FSType = "csi.storage.k8s.io/fstype"

// A Class is a StorageClass that waits for its first consumer.
type Class struct {
	Name string
	// Driver is TopoLVM if empty. Add another driver's class before the nodes, which get its topology label.
	Driver string
	// DeviceClass is the node's disk that the class draws on. OpenEBS finds its disks by Parameters instead.
	// Any other driver's class without one is network storage.
	DeviceClass string
	Parameters  map[string]string
	Default     bool
	// Published has the provisioner write CSIStorageCapacity for the class. Add such a class before the nodes.
	Published bool
	// Sizes overrides the rule that follows from the driver and the parameters.
	Sizes Sizes
	// States, unless it is 0, is the GiB that each PersistentVolume states, whatever was claimed.
	States int64
	// Only is its allowedTopologies: the nodes that have any of these labels.
	Only map[string]string
}

// AddClass creates StorageClasses.
func (c *Cluster) AddClass(classes ...Class) {
	c.T.Helper()
	tracked := map[string]bool{}
	for _, class := range classes {
		sc := &storagev1.StorageClass{
			ObjectMeta:  metav1.ObjectMeta{Name: class.Name, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": strconv.FormatBool(class.Default)}},
			Provisioner: cmp.Or(class.Driver, topolvm), VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			AllowVolumeExpansion: new(true), Parameters: map[string]string{},
		}
		maps.Copy(sc.Parameters, class.Parameters)
		if class.Driver == "" && class.DeviceClass != "" {
			sc.Parameters["topolvm.io/device-class"] = class.DeviceClass
		}
		if class.Published && !tracked[sc.Provisioner] {
			tracked[sc.Provisioner] = true
			c.Apply(fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: %s}, spec: {storageCapacity: true}}", sc.Provisioner))
		}
		for key, value := range class.Only {
			sc.AllowedTopologies = append(sc.AllowedTopologies, corev1.TopologySelectorTerm{
				MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: key, Values: []string{value}}},
			})
		}
		c.provisioner.addClass(class)
		_, err := c.Client.StorageV1().StorageClasses().Create(c.T.Context(), sc, metav1.CreateOptions{})
		Must(c.T, err)
	}
}

func (class Class) deviceClass() string {
	if class.Driver == "" {
		return cmp.Or(class.DeviceClass, defaultDeviceClass)
	}
	return class.DeviceClass
}

// local is false for network storage.
func (class Class) local() bool {
	return class.deviceClass() != "" || class.Driver == OpenEBSLVM || class.Driver == OpenEBSZFS
}

// topologyKey is the label by which the driver names a node.
func (class Class) topologyKey() string {
	if class.Driver == "" {
		return topologyKey
	}
	return strings.ReplaceAll(class.Driver, "/", ".") + "/nodename"
}

// drawsOn reports whether the class's volumes can be made on the named disk of the node.
func (class Class) drawsOn(node Node, disk string) bool {
	switch {
	case class.Parameters["volgroup"] != "":
		return disk == class.Parameters["volgroup"]
	case class.Parameters["vgpattern"] != "":
		return regexp.MustCompile(class.Parameters["vgpattern"]).MatchString(disk)
	case class.Driver == OpenEBSZFS:
		return strings.HasPrefix(class.Parameters["poolname"]+"/", disk+"/")
	case class.deviceClass() == defaultDeviceClass:
		return disk == cmp.Or(node.Default, defaultDeviceClass)
	}
	return disk == class.DeviceClass
}

// disks is the node's disks that the class draws on, the fullest first.
func (class Class) disks(node Node, free map[string]int64) []string {
	names := slices.SortedFunc(maps.Keys(free), func(a, b string) int { return cmp.Or(cmp.Compare(free[a], free[b]), cmp.Compare(a, b)) })
	return slices.DeleteFunc(names, func(name string) bool { return !class.drawsOn(node, name) })
}

// room is what the driver publishes for the class: the free space of its roomiest disk, not the sum.
func (class Class) room(node Node, free map[string]int64) (bytes int64, has bool) {
	if disks := class.disks(node, free); len(disks) > 0 {
		return free[disks[len(disks)-1]], true
	}
	return 0, false
}

// choose is the fullest disk that has room for the bytes. It is empty if there is none.
func (class Class) choose(node Node, free map[string]int64, bytes int64) string {
	for _, name := range class.disks(node, free) {
		if bytes <= max(0, free[name]) {
			return name
		}
	}
	return ""
}

// Sizes is a driver's rule for what a claim takes. The zero value is whole extents of 4 MiB.
type Sizes struct {
	// A volume is its claim's request, raised to Minimum and rounded up to Step. Both are bytes.
	Minimum, Step int64
	// Factor is the bytes of disk for each byte of volume. It is 1 if nil.
	Factor *float64
	// wholeGiB rounds a request of over 1 GiB up to whole GiB.
	wholeGiB bool
}

func (class Class) sizes() Sizes {
	var s Sizes
	thin := false
	switch parameters := class.Parameters; class.Driver {
	case "":
		s.Minimum = map[string]int64{"xfs": 300, "btrfs": 200, "ext4": 32}[parameters[FSType]] * MiB
	case OpenEBSLVM:
		s.wholeGiB, thin = true, parameters["thinProvision"] == "yes"
	case OpenEBSZFS:
		s.wholeGiB, s.Step = true, MiB
		// A dataset is sparse unless the class says otherwise, and a zvol only if it says so.
		thin = cmp.Or(parameters["thinprovision"], map[string]string{"zfs": "yes"}[parameters["fstype"]]) == "yes"
	}
	if thin {
		s.Factor = new(0.0)
	}
	s.Minimum, s.Step, s.Factor = cmp.Or(class.Sizes.Minimum, s.Minimum), cmp.Or(class.Sizes.Step, s.Step), cmp.Or(class.Sizes.Factor, s.Factor)
	return s
}

// of is the size of the volume for a request.
func (s Sizes) of(request int64) int64 {
	step := cmp.Or(s.Step, 4*MiB)
	if s.wholeGiB && request > GiB {
		step = GiB
	}
	return (max(request, s.Minimum) + step - 1) / step * step
}

// taken is the disk that a volume of the size takes.
func (s Sizes) taken(size int64) int64 {
	if s.Factor == nil {
		return size
	}
	return int64(math.Ceil(float64(size) * *s.Factor))
}
