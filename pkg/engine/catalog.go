package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A pool is disk that a node may have, and that one or more classes draw on. It
// is the unit of figures, demand and promises.
type pool struct {
	Name string `json:"class"`
	// Generic marks a pool named after a StorageClass or by Policy.Pools. It keeps
	// such a name apart from a TopoLVM device class that is spelled the same.
	Generic bool `json:"generic,omitempty"`
}

func (p pool) compare(other pool) int {
	if p.Name == other.Name && p.Generic != other.Generic {
		if p.Generic {
			return 1
		}
		return -1
	}
	return cmp.Compare(p.Name, other.Name)
}

// A class is a StorageClass whose volumes berth counts.
type class struct {
	pool pool
	// deviceClass is empty unless the provisioner is TopoLVM.
	deviceClass string
}

// A catalog maps every name for disk, as claims and annotations give it, to its pool.
type catalog struct {
	prefix        string
	defaultDevice string
	defaultClass  string
	classes       map[string]class
	// pooled holds the device classes that Policy.Pools has put into a pool of another name.
	pooled map[string]pool
}

func newCatalog(policy placement.Policy, known *snapshot) catalog {
	c := catalog{
		prefix:        policy.Domain().CapacityPrefix(),
		defaultDevice: cmp.Or(policy.DefaultDeviceClass, placement.DefaultClass),
		classes:       map[string]class{},
		pooled:        map[string]pool{},
	}
	// Kubernetes takes the newest default class, and of those the first by name.
	oldestFirst := slices.SortedFunc(maps.Values(known.classes), func(a, b *object.StorageClass) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(b.Name, a.Name))
	})
	for _, sc := range oldestFirst {
		if sc.Default {
			c.defaultClass = sc.Name
		}
		shared := pool{Name: policy.Pools[sc.Name], Generic: true}
		driver := known.drivers[named(sc.Provisioner)]
		switch {
		case sc.Provisioner == string(policy.Domain()):
			device := c.canonical(cmp.Or(sc.DeviceClass, placement.DefaultClass))
			c.classes[sc.Name] = class{deviceClass: device}
			if shared.Name != "" {
				c.pooled[device] = shared
			}
		case sc.WaitForFirstConsumer && driver != nil && driver.PublishesCapacity:
			c.classes[sc.Name] = class{pool: pool{Name: cmp.Or(shared.Name, sc.Name), Generic: true}}
		}
	}
	for name, class := range c.classes {
		if class.deviceClass != "" {
			class.pool = c.devicePool(class.deviceClass)
			c.classes[name] = class
		}
	}
	return c
}

func (c catalog) canonical(deviceClass string) string {
	if deviceClass == placement.DefaultClass {
		return c.defaultDevice
	}
	return deviceClass
}

func (c catalog) devicePool(deviceClass string) pool {
	deviceClass = c.canonical(deviceClass)
	if shared, ok := c.pooled[deviceClass]; ok {
		return shared
	}
	return pool{Name: deviceClass}
}

// deviceClassOf reads a capacity annotation's key. It is false for the other TopoLVM domain's.
func (c catalog) deviceClassOf(annotation string) (string, bool) {
	return strings.CutPrefix(annotation, c.prefix)
}

// annotationsOf lists the keys under which a node may publish a pool.
func (c catalog) annotationsOf(p pool) []string {
	var keys []string
	for _, device := range append(slices.Collect(maps.Keys(c.pooled)), p.Name, placement.DefaultClass) {
		if c.devicePool(device) == p {
			keys = append(keys, c.prefix+device)
		}
	}
	return keys
}

// classNameOf is empty for a claim of no StorageClass.
func (c catalog) classNameOf(spec *object.ClaimSpec) string {
	if spec.Class == nil {
		return c.defaultClass
	}
	return *spec.Class
}

// scaleNames lists, most specific first, the names under which a class's divisor or scoring may be set.
func (c catalog) scaleNames(storageClass string, class class) []string {
	names := []string{storageClass, class.deviceClass, class.pool.Name}
	if class.deviceClass == c.defaultDevice {
		names = append(names, placement.DefaultClass)
	}
	return names
}
