package informer

import (
	"bytes"
	"sync"

	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/pace"
)

// maxDeletes bounds the unsent deletions. Past it, sending the whole state again is the cheaper way.
const maxDeletes = 50_000

// A mirror holds the cluster's trimmed objects, and what of them the function has not
// been sent. Changes coalesce by key, so a slow function costs no unbounded memory.
type mirror struct {
	// changed has room for one signal that there is something to send.
	changed chan struct{}

	// mu guards the fields below, and those of the tables.
	mu     sync.Mutex
	tables []*table
	// streaming is set while the function has, or is being sent, a state to which changes apply.
	streaming bool
	deletes   int
}

// A table is one resource's part of the mirror.
type table struct {
	// objects and unsent are keyed by namespace and name.
	objects map[string]stored
	unsent  map[string]update
	// listing counts the lists, so that one can tell what it has not seen.
	listing uint32
	// current is set while the table is complete and a watch keeps it so.
	current bool
}

type stored struct {
	data    []byte
	listing uint32
}

// An update is an event before it has its place in a stream.
type update struct {
	eventType string
	data      []byte
}

func newMirror(tables int) *mirror {
	m := &mirror{changed: make(chan struct{}, 1)}
	for range tables {
		m.tables = append(m.tables, &table{objects: map[string]stored{}, unsent: map[string]update{}})
	}
	return m
}

// set stores an object's trimmed JSON, or deletes it if that is nil. No change sends nothing.
// A change that is not urgent waits for the feed's next tick, and so shares a request with others.
func (m *mirror) set(t *table, key string, data []byte, urgent bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := t.objects[key]
	switch {
	case data == nil && had:
		m.remove(t, key)
	case data == nil:
	case bytes.Equal(data, old.data):
		t.objects[key] = stored{old.data, t.listing}
	default:
		t.objects[key] = stored{data, t.listing}
		m.queue(t, key, update{events.ObjectPut, data})
	}
	if urgent && len(t.unsent) > 0 {
		pace.Signal(m.changed)
	}
}

func (m *mirror) remove(t *table, key string) {
	m.queue(t, key, update{events.ObjectDelete, t.objects[key].data})
	delete(t.objects, key)
	if m.deletes++; m.deletes > maxDeletes {
		m.streaming = false
	}
}

func (m *mirror) queue(t *table, key string, u update) {
	if m.streaming {
		t.unsent[key] = u
	}
}

// beginList and endList enclose a list. Objects that were not set between them are gone.
func (m *mirror) beginList(t *table) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.listing++
}

func (m *mirror) endList(t *table) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, o := range t.objects {
		if o.listing != t.listing {
			m.remove(t, key)
		}
	}
}

func (m *mirror) setCurrent(t *table, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.current = current
	pace.Signal(m.changed)
}

func (m *mirror) current() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tables {
		if !t.current {
			return false
		}
	}
	return true
}

// takeAll returns the whole state, from which later changes are counted.
func (m *mirror) takeAll() []update {
	m.mu.Lock()
	defer m.mu.Unlock()
	size := 2
	for _, t := range m.tables {
		size += len(t.objects)
	}
	updates := append(make([]update, 0, size+1), update{eventType: events.SyncBegin})
	for _, t := range m.tables {
		t.unsent = map[string]update{}
		for _, o := range t.objects {
			updates = append(updates, update{events.ObjectPut, o.data})
		}
	}
	m.streaming, m.deletes = true, 0
	return append(updates, update{eventType: events.SyncEnd})
}

// takeChanges returns what has changed since the last take. It is false if only takeAll will do.
func (m *mirror) takeChanges() (updates []update, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tables {
		if len(t.unsent) == 0 {
			continue
		}
		for _, u := range t.unsent {
			updates = append(updates, u)
		}
		t.unsent = map[string]update{}
	}
	m.deletes = 0
	return updates, m.streaming
}
