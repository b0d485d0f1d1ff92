// Package inspect shows people what the engine sees: the room on each node, why a
// pod goes where it does, and a demonstration on a sample cluster.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/informer"
	"github.com/berth/berth/pkg/internal/installed"
	"github.com/berth/berth/pkg/internal/kube"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
	"github.com/berth/berth/pkg/settings"
)

// A Cluster is one reading of a cluster, with an engine that knows it. Holds live
// only in a running berth, so it has none until Adopt is called.
type Cluster struct {
	objects []object.Object
	Engine  *engine.Engine
	// Connection is nil if the cluster was read from a file.
	Connection *informer.Cluster
	Warnings   []string
	policy     placement.Policy
	options    Options
	growth     engine.GrowthOptions
	// absent has the kinds that a dump has none of, or that the API server refused to list.
	absent map[object.Kind]bool
	// holdsSeen is set once a running berth's ledger has been adopted.
	holdsSeen bool
}

// Options are kubectl's ways to choose a cluster and a namespace.
type Options struct {
	// Context is one of the kubeconfig's. If it is empty, the current one is used.
	Context string
	// Namespace is that of names given without one. If it is empty, the context's is used.
	Namespace string
	// Progress is told how far the listing of a cluster is, if it is a terminal.
	Progress io.Writer
	// StuckAfter is how long a scheduler or a provisioner may take. If it is 0, DefaultStuckAfter is used.
	StuckAfter time.Duration
	// Partial has any kind that may not be listed left out, where that would be an error.
	Partial bool
	// Sources, if set, is where the settings came from. Those that are installed in the cluster are then laid under them.
	Sources *settings.Sources
}

// Load is Open with no options.
func Load(ctx context.Context, s *settings.Settings) (*Cluster, error) {
	return Open(ctx, s, Options{})
}

// Open reads the settings' snapshot, or else the cluster that their kubeconfig leads to.
func Open(ctx context.Context, s *settings.Settings, options Options) (*Cluster, error) {
	if options.Namespace != "" && len(validation.IsDNS1123Label(options.Namespace)) > 0 {
		return nil, fmt.Errorf("--namespace: %q is not the name of a namespace", options.Namespace)
	}
	c := &Cluster{options: options, absent: map[object.Kind]bool{}}
	read := c.readDump
	if s.Snapshot == "" {
		connection, err := kube.Connect(s.Kubeconfig, options.Context)
		if err != nil {
			return nil, err
		}
		c.Connection, read = (*informer.Cluster)(connection), c.list
		s = c.installedUnder(ctx, s)
	}
	if err := read(ctx, s); err != nil {
		return nil, err
	}
	c.judgeBy(s)
	if !c.lacks(object.KindStorageClass) {
		c.Warnings = append(c.Warnings, c.Engine.Misnamed()...)
	}
	return c, nil
}

func (c *Cluster) judgeBy(s *settings.Settings) {
	c.policy, c.growth = s.Policy, engine.GrowthOptions{Disks: s.NewNodeDisks, Selectors: s.NewNodeSelectors, Patience: s.NewNodeTimeout}
	c.Engine = engine.NewFixed(s.Policy, c.objects)
}

// installedUnder falls back on the user's settings alone, with a warning if the installed ones may differ.
func (c *Cluster) installedUnder(ctx context.Context, s *settings.Settings) *settings.Settings {
	if c.options.Sources == nil {
		return s
	}
	found, err := installed.Find(ctx, c.Connection.Client, true)
	switch {
	case apierrors.IsForbidden(err):
		err = errors.New("no right to list configmaps")
	case err != nil || len(found) == 0:
		return s // If the cluster cannot be reached, listing it will say so.
	case len(found) > 1:
		err = fmt.Errorf("it is installed in both %v and %v", found[0], found[1])
	default:
		var adopted *settings.Settings
		if adopted, err = found[0].Load(ctx, *c.options.Sources); err == nil {
			return adopted
		}
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("berth's installed settings are not used (%v); pass any that you have changed with --config", err))
	return s
}

// Reload returns the same cluster under other settings. A dump is not read again, since it may have been a pipe.
func (c *Cluster) Reload(ctx context.Context, s *settings.Settings) (*Cluster, error) {
	if c.Connection != nil && s.Domain() != c.policy.Domain() {
		return Open(ctx, s, c.options)
	}
	again := *c
	again.judgeBy(s)
	return &again, nil
}

func (c *Cluster) readDump(ctx context.Context, s *settings.Settings) error {
	if c.options.Context != "" {
		return errors.New("--context chooses a cluster, but a snapshot is read in place of one: drop one of them")
	}
	dump, err := openDump(ctx, s.Snapshot, text.NewProgress(c.options.Progress, time.Now))
	if err != nil {
		return err
	}
	c.objects = lastCopies(dump.Objects)
	for _, r := range kube.Inspected(s.Domain()) {
		c.absent[r.Kind] = !dump.Kinds[r.Kind]
	}
	// A driver that publishes nothing is a fault to be reported, and its dump looks the same. So this cannot be an error.
	if c.lacks(object.KindCapacity) && slices.ContainsFunc(All[*object.Driver](c), func(d *object.Driver) bool { return d.PublishesCapacity }) {
		c.Warnings = append(c.Warnings, "the dump has no CSIStorageCapacity, though a driver tracks capacity. If the cluster has some, add them: "+
			c.fetchCommand(object.KindCapacity))
	}
	return nil
}

// lastCopies drops, in place, each object of which there is a later copy, as there is once more has been appended to a dump.
func lastCopies(objects []object.Object) []object.Object {
	type id struct {
		object.Kind
		object.Key
	}
	last := make(map[id]object.Object, len(objects))
	for _, o := range objects {
		last[id{o.Kind(), o.ID()}] = o
	}
	return slices.DeleteFunc(objects, func(o object.Object) bool { return last[id{o.Kind(), o.ID()}] != o })
}

// openDump gives up when ctx ends, since reading a pipe cannot be interrupted.
func openDump(ctx context.Context, path string, progress *text.Progress) (object.Dump, error) {
	var dump object.Dump
	done := make(chan error, 1)
	go func() {
		var err error
		dump, err = object.OpenDump(path)
		done <- err
	}()
	defer progress.Clear()
	for seconds, tick := 1, time.Tick(time.Second); ; seconds++ {
		select {
		case err := <-done:
			return dump, err
		case <-ctx.Done():
			return object.Dump{}, errors.New("interrupted while the snapshot was read")
		case <-tick:
			progress.Show("Reading the snapshot, seconds so far", seconds)
		}
	}
}

func (c *Cluster) list(ctx context.Context, s *settings.Settings) error {
	connection := (*kube.Cluster)(c.Connection)
	progress := text.NewProgress(c.options.Progress, time.Now)
	defer progress.Clear()
	for _, r := range kube.Inspected(s.Domain()) {
		before := len(c.objects)
		err := connection.Read(ctx, r, func(o object.Object) {
			c.objects = append(c.objects, o)
			progress.Show("Listing "+r.Resource, len(c.objects)-before)
		})
		switch {
		case (r.Absent(err) || c.options.Partial) && apierrors.IsForbidden(err):
			c.absent[r.Kind] = true
			if slices.Contains(kube.Resources(s.Domain()), r) { // An answer that needs any other kind says so itself.
				c.Warnings = append(c.Warnings, "no right to list "+r.Resource+", so they are left out")
			}
		case err != nil && !r.Absent(err):
			return fmt.Errorf("listing %s: %w", r.Resource, err)
		}
	}
	return nil
}

// Namespace is that of names given without one: the one asked for, else the context's, else default.
func (c *Cluster) Namespace() string {
	if c.options.Namespace == "" && c.Connection != nil {
		return c.Connection.Namespace()
	}
	return cmp.Or(c.options.Namespace, corev1.NamespaceDefault)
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
