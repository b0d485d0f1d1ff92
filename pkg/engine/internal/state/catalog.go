package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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

// A Class is a StorageClass whose volumes berth counts.
type Class struct {
	Pool Pool
	// DeviceClass is empty unless the provisioner is TopoLVM.
	DeviceClass string
}

// A Catalog maps every name for disk, as claims and annotations give it, to its pool.
type Catalog struct {
	prefix        string
	defaultDevice string
	defaultClass  string
	// Classes has the StorageClasses that berth counts, by name.
	Classes map[string]Class
	// pooled holds the device classes that Policy.Pools has put into a pool of another name.
	pooled map[string]Pool
}

// NewCatalog reads the StorageClasses and drivers.
func NewCatalog(policy placement.Policy, known *Objects) Catalog {
	c := Catalog{
		prefix:        policy.Domain().CapacityPrefix(),
		defaultDevice: cmp.Or(policy.DefaultDeviceClass, placement.DefaultClass),
		Classes:       map[string]Class{},
		pooled:        map[string]Pool{},
	}
	// Kubernetes takes the newest default class, and of those the first by name.
	oldestFirst := slices.SortedFunc(maps.Values(known.Classes), func(a, b *object.StorageClass) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(b.Name, a.Name))
	})
	for _, sc := range oldestFirst {
		if sc.Default {
			c.defaultClass = sc.Name
		}
		shared := Pool{Name: policy.Pools[sc.Name], Generic: true}
		driver := known.Drivers[Named(sc.Provisioner)]
		switch {
		case sc.Provisioner == string(policy.Domain()):
			device := c.canonical(cmp.Or(sc.DeviceClass, placement.DefaultClass))
			c.Classes[sc.Name] = Class{DeviceClass: device}
			if shared.Name != "" {
				c.pooled[device] = shared
			}
		case sc.WaitForFirstConsumer && driver != nil && driver.PublishesCapacity:
			c.Classes[sc.Name] = Class{Pool: Pool{Name: cmp.Or(shared.Name, sc.Name), Generic: true}}
		}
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
	return Class{Pool: c.devicePool(name), DeviceClass: c.canonical(name)}
}

func (c Catalog) canonical(deviceClass string) string {
	if deviceClass == placement.DefaultClass {
		return c.defaultDevice
	}
	return deviceClass
}

func (c Catalog) devicePool(deviceClass string) Pool {
	deviceClass = c.canonical(deviceClass)
	if shared, ok := c.pooled[deviceClass]; ok {
		return shared
	}
	return Pool{Name: deviceClass}
}

// DeviceClassOf reads a capacity annotation's key. It is false for the other TopoLVM domain's.
func (c Catalog) DeviceClassOf(annotation string) (string, bool) {
	return strings.CutPrefix(annotation, c.prefix)
}

// AnnotationsOf lists the keys under which a node may publish a pool.
func (c Catalog) AnnotationsOf(p Pool) []string {
	var keys []string
	for _, device := range append(slices.Collect(maps.Keys(c.pooled)), p.Name, placement.DefaultClass) {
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
	names := []string{storageClass, class.DeviceClass, class.Pool.Name}
	if class.DeviceClass == c.defaultDevice {
		names = append(names, placement.DefaultClass)
	}
	return names
}
