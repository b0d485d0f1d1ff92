package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Pool is disk that a node may have, and that one or more classes draw on. It
// is the unit of figures, demand and promises.
type Pool struct {
	Name string
	// Generic marks a pool named after a StorageClass or by Policy.Pools. It keeps
	// such a name apart from a TopoLVM device class that is spelled the same.
	Generic bool
}

// Compare orders pools by name.
func (p Pool) Compare(other Pool) int {
	if p.Name == other.Name && p.Generic != other.Generic {
		if p.Generic {
			return 1
		}
		return -1
	}
	return cmp.Compare(p.Name, other.Name)
}

// DefaultPool is that of TopoLVM's claims that name no device class. On each node it may be another's Alias.
var DefaultPool = Pool{Name: placement.DefaultClass}

// A Class is a StorageClass whose volumes lie on a node's own disk.
type Class struct {
	Pool Pool
	// DeviceClass is empty unless the provisioner is TopoLVM.
	DeviceClass string
	drivers.Traits
}

// IsSized reports whether the settings give the size of the class's disks.
func (c Class) IsSized() bool { return c.Size != drivers.Share{} }

// A Catalog maps every name for disk, as claims and annotations give it, to its pool.
type Catalog struct {
	prefix string
	// defaultDevice is the user's word on what DefaultPool is, or empty.
	defaultDevice string
	defaultClass  string
	// Classes has the StorageClasses that berth steers, by name.
	Classes map[string]Class
	// sized names those of them that are sized.
	sized []string
	// pooled holds the device classes that Policy.Pools has put into a pool of another name.
	pooled map[string]Pool
}

// NewCatalog reads the StorageClasses and drivers.
func NewCatalog(policy placement.Policy, known *Objects) Catalog {
	c := Catalog{prefix: policy.Domain().CapacityPrefix(), Classes: map[string]Class{}, pooled: map[string]Pool{}}
	if policy.DefaultDeviceClass != placement.DefaultClass {
		c.defaultDevice = policy.DefaultDeviceClass
	}
	// Kubernetes takes the newest default class, and of those the first by name.
	oldestFirst := slices.SortedFunc(maps.Values(known.Classes), func(a, b *object.StorageClass) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(b.Name, a.Name))
	})
	// Classes on one disk have the pool of the oldest.
	disks := map[[2]string]string{}
	for _, sc := range oldestFirst {
		if sc.Default {
			c.defaultClass = sc.Name
		}
		class, shared, publishes := Class{Traits: drivers.Of(sc, policy)}, policy.Pools[sc.Name], known.TracksCapacity(sc)
		class.Pool = Pool{Name: cmp.Or(shared, sc.Name), Generic: true}
		switch {
		case sc.Provisioner == string(policy.Domain()):
			class.Size = drivers.Share{}
			if class.DeviceClass = cmp.Or(sc.DeviceClass, placement.DefaultClass); shared != "" {
				c.pooled[class.DeviceClass] = class.Pool
			}
		case !sc.WaitForFirstConsumer || !publishes && !class.Local:
			continue
		case class.IsSized():
			c.sized = append(c.sized, sc.Name)
		case !publishes:
			class.Pool.Name, class.Factor = sc.Name, 0
		case class.Disk != "" && class.Factor > 0:
			disk := [2]string{sc.Provisioner, class.Disk}
			disks[disk] = cmp.Or(disks[disk], shared, sc.Name)
			class.Pool.Name = cmp.Or(shared, disks[disk])
		}
		c.Classes[sc.Name] = class
	}
	if shared, ok := c.pooled[placement.DefaultClass]; ok && c.defaultDevice != "" {
		c.pooled[c.defaultDevice] = shared
	}
	for name, class := range c.Classes {
		if class.DeviceClass != "" {
			class.Pool = c.devicePool(class.DeviceClass)
			c.Classes[name] = class
		}
	}
	return c
}

// DeviceClass is the class of a TopoLVM device class that no StorageClass need name.
func (c Catalog) DeviceClass(name string) Class {
	return Class{Pool: c.devicePool(name), DeviceClass: name}
}

func (c Catalog) devicePool(deviceClass string) Pool {
	if shared, ok := c.pooled[deviceClass]; ok {
		return shared
	}
	return Pool{Name: deviceClass}
}

// NameOf is what messages call a pool.
func (c Catalog) NameOf(p Pool) string {
	if p == DefaultPool {
		return cmp.Or(c.defaultDevice, p.Name)
	}
	return p.Name
}

// DeviceClassOf reads a capacity annotation's key. It is false for the other TopoLVM domain's.
func (c Catalog) DeviceClassOf(annotation string) (string, bool) {
	return strings.CutPrefix(annotation, c.prefix)
}

// AnnotationsOf lists the keys under which a node may publish a pool.
func (c Catalog) AnnotationsOf(p Pool) []string {
	var keys []string
	for _, device := range append(slices.Collect(maps.Keys(c.pooled)), p.Name) {
		if c.devicePool(device) == p {
			keys = append(keys, c.prefix+device)
		}
	}
	return keys
}

// ClassNameOf is empty for a claim of no StorageClass.
func (c Catalog) ClassNameOf(spec *object.ClaimSpec) string {
	if spec.Class == nil {
		return c.defaultClass
	}
	return *spec.Class
}

// ScaleNames lists, most specific first, the names under which a class's divisor or scoring may be set.
func (c Catalog) ScaleNames(storageClass string, class Class) []string {
	if class.DeviceClass == placement.DefaultClass || class.DeviceClass != "" && class.DeviceClass == c.defaultDevice {
		return []string{storageClass, c.defaultDevice, class.Pool.Name, placement.DefaultClass}
	}
	return []string{storageClass, class.DeviceClass, class.Pool.Name}
}
