// Package inspect shows people what the engine sees: the room on each node, why a
// pod goes where it does, and a demonstration on a sample cluster.
package inspect

import (
	"context"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// A Cluster is one reading of a cluster, with an engine that knows it. Holds live
// only in a running berth, so it has reservations but no holds.
type Cluster struct {
	objects []object.Object
	Engine  *engine.Engine
	// Connection is nil if the cluster was read from a file.
	Connection *informer.Cluster
	Warnings   []string
	policy     placement.Policy
}

// Load reads the settings' snapshot, or else the cluster that their kubeconfig leads to.
func Load(ctx context.Context, s *settings.Settings) (*Cluster, error) {
	c := &Cluster{policy: s.Policy}
	var err error
	if s.Snapshot != "" {
		c.objects, err = object.ReadDumpFile(s.Snapshot)
	} else if c.Connection, err = informer.Connect(s.Kubeconfig); err == nil {
		c.objects, c.Warnings, err = c.Connection.List(ctx, s.Domain())
	}
	if err != nil {
		return nil, err
	}
	c.Engine = engine.NewFixed(s.Policy, c.objects)
	return c, nil
}

// All returns the cluster's objects of one type.
func All[T object.Object](c *Cluster) []T {
	var all []T
	for _, o := range c.objects {
		if typed, ok := o.(T); ok {
			all = append(all, typed)
		}
	}
	return all
}
