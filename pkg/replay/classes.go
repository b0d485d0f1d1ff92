package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// unseenClasses maps each class that the user's settings name, and that the recording has not shown yet, to those settings.
type unseenClasses map[string][]string

func classesOf(p placement.Policy) unseenClasses {
	u := unseenClasses{}
	add := func(key string, names ...string) {
		for _, name := range names {
			u[name] = append(u[name], key)
		}
	}
	add("divisors", slices.Collect(maps.Keys(p.Divisors))...)
	add("scorings", slices.Collect(maps.Keys(p.Scorings))...)
	add("pools", slices.Collect(maps.Keys(p.Pools))...)
	named := drivers.NamedIn(p)
	for _, key := range slices.Sorted(maps.Keys(named)) {
		add(key, named[key]...)
	}
	add("default-device-class", p.DefaultDeviceClass)
	delete(u, "")
	return u
}

// seePolicy takes a pool's name as one for its classes.
func (u unseenClasses) seePolicy(p placement.Policy) {
	for class, pool := range p.Pools {
		if class != pool {
			delete(u, pool)
		}
	}
}

func (u unseenClasses) seeObject(o object.Object) {
	switch o := o.(type) {
	case *object.StorageClass:
		delete(u, o.Name)
		delete(u, o.DeviceClass)
		delete(u, o.Provisioner)
	case *object.Node:
		for key := range o.Capacity {
			u.seeAnnotation(key)
		}
	}
}

func (u unseenClasses) seeRequest(req *engine.Request) {
	if len(u) == 0 {
		return
	}
	for key := range req.Pod.Capacity {
		u.seeAnnotation(key)
	}
	for _, node := range req.Nodes {
		for _, annotation := range node.Figures {
			u.seeAnnotation(string(annotation.Key))
		}
	}
}

func (u unseenClasses) seeAnnotation(key string) {
	_, class, _ := strings.Cut(key, "/")
	delete(u, class)
}

func (u unseenClasses) warnings() (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(u)) {
		warnings = append(warnings, fmt.Sprintf("%s: the recording has no class %q; check its spelling", strings.Join(u[name], ", "), name))
	}
	return warnings
}
