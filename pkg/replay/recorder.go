package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/object"
)

const (
	// The queue is bounded in entries, and in the nodes that its requests name.
	queueLength = 8192
	queueNodes  = 500_000
	// recoveryPause keeps a failing disk from costing a checkpoint per step.
	recoveryPause = 5 * time.Second
)

// A Recorder writes an engine's journal to a file without ever making the engine wait.
// If it falls behind or the disk fails, it drops entries and goes on from a checkpoint,
// so that what is written always replays exactly.
type Recorder struct {
	engine *engine.Engine
	log    *zap.Logger
	queue  chan engine.Entry
	queued atomic.Int64 // nodes
	// gap is set from the first dropped entry until a checkpoint is queued.
	gap     atomic.Bool
	dropped atomic.Int64
	stop    chan struct{}
	stopped chan error

	// The rest is the writing goroutine's.
	file *rotatingFile
	// failed is set from a write error until the next checkpoint.
	failed bool
}

// Record starts a recording at path. An earlier one is rotated away.
func Record(e *engine.Engine, path string, maxSize uint64, log *zap.Logger) (*Recorder, error) {
	r := &Recorder{
		engine: e, log: log, file: &rotatingFile{path: path, maxSize: maxSize},
		queue: make(chan engine.Entry, queueLength), stop: make(chan struct{}), stopped: make(chan error, 1),
	}
	if err := r.file.rotate(); err != nil {
		return nil, fmt.Errorf("record: %w", err)
	}
	e.Journal(r.enqueue)
	go func() { r.stopped <- r.run() }()
	return r, nil
}

// Dropped is the number of entries that are missing from the recording.
func (r *Recorder) Dropped() int64 { return r.dropped.Load() }

// Close writes what is queued. Call it once.
func (r *Recorder) Close() error {
	r.engine.Journal(nil)
	close(r.stop)
	return <-r.stopped
}

// enqueue runs under the engine's lock.
func (r *Recorder) enqueue(entry engine.Entry) {
	if entry.Checkpoint != nil {
		r.gap.Store(false)
	}
	if r.gap.Load() || len(r.queue) == cap(r.queue) || r.queued.Load() > queueNodes {
		r.gap.Store(true)
		r.dropped.Add(1)
		return
	}
	if entry.Request != nil {
		entry.Request = cloneRequest(*entry.Request)
	}
	r.queued.Add(weight(entry))
	r.queue <- entry
}

func weight(entry engine.Entry) int64 {
	switch {
	case entry.Request != nil:
		return int64(len(entry.Request.Nodes))
	case entry.Checkpoint != nil:
		return queueNodes / 4
	}
	return 0
}

func cloneRequest(req engine.Request) *engine.Request {
	req.Nodes = slices.Clone(req.Nodes)
	size := 0
	for _, node := range req.Nodes {
		size += len(node.Name)
	}
	names := make([]byte, 0, size)
	for i := range req.Nodes {
		node := &req.Nodes[i]
		names = append(names, node.Name...)
		node.Name, node.Figures = names[len(names)-len(node.Name):], slices.Clone(node.Figures)
		for j := range node.Figures {
			node.Figures[j].Key = bytes.Clone(node.Figures[j].Key)
		}
	}
	return &req
}

func (r *Recorder) run() error {
	recovery := time.NewTicker(recoveryPause)
	defer recovery.Stop()
	for {
		select {
		case entry := <-r.queue:
			wasFull := r.file.full()
			r.take(entry)
			if r.file.full() && !wasFull {
				r.checkpoint()
			}
		case <-recovery.C:
			if r.failed || r.gap.Load() {
				r.checkpoint()
			}
		case <-r.stop:
			for len(r.queue) > 0 {
				r.take(<-r.queue)
			}
			return r.file.close()
		}
	}
}

func (r *Recorder) checkpoint() {
	select {
	case <-r.stop:
	default:
		r.engine.Journal(r.enqueue)
	}
}

func (r *Recorder) take(entry engine.Entry) {
	r.queued.Add(-weight(entry))
	if r.failed && entry.Checkpoint == nil {
		r.dropped.Add(1)
		return
	}
	err := r.write(entry)
	if err == nil && len(r.queue) == 0 {
		err = r.file.buffer.Flush()
	}
	if r.failed = err != nil; r.failed {
		r.dropped.Add(1)
		r.log.Warn("cannot write the recording; check the path and the free space of record", zap.Error(err))
	}
}

func (r *Recorder) write(entry engine.Entry) error {
	switch {
	case entry.Checkpoint != nil:
		return r.writeCheckpoint(entry.Time, entry.Checkpoint)
	case entry.Config != nil:
		return r.writeConfig(entry.Time, *entry.Config)
	case entry.Change != nil && entry.Change.Object != nil:
		return r.file.write(entry.Time, events.TypeOf(entry.Change.Op), object.Encode(entry.Change.Object))
	case entry.Change != nil:
		return r.file.write(entry.Time, events.TypeOf(entry.Change.Op), nil)
	}
	request := extender.Encode(*entry.Request)
	var trimmed extender.Request
	if err := trimmed.Decode(entry.Request.Verb, request); err != nil {
		return err
	}
	data, err := json.Marshal(decision{entry.Request.Verb, request, bytes.Join(trimmed.Answer(entry.Decision), nil)})
	if err != nil {
		return err
	}
	return r.file.write(entry.Time, typeDecision, data)
}

func (r *Recorder) writeConfig(at time.Time, config engine.Config) error {
	data, err := encodeConfig(config)
	if err != nil {
		return err
	}
	return r.file.write(at, typeSettings, data)
}

// writeCheckpoint starts a new file if the present one is full or damaged.
func (r *Recorder) writeCheckpoint(at time.Time, c *engine.Checkpoint) error {
	if r.failed || r.file.full() {
		if err := r.file.rotate(); err != nil {
			return err
		}
	}
	start := r.file.size
	if err := r.writeConfig(at, c.Config); err != nil || c.Objects == nil {
		return err
	}
	if err := r.file.write(at, events.SyncBegin, nil); err != nil {
		return err
	}
	for o := range c.Objects {
		if err := r.file.write(at, events.ObjectPut, object.Encode(o)); err != nil {
			return err
		}
	}
	ledger, err := c.Ledger()
	if err != nil {
		return err
	}
	err = errors.Join(r.file.write(at, events.SyncEnd, nil), r.file.write(at, typeLedger, ledger))
	r.file.stateSize = r.file.size - start
	return err
}
