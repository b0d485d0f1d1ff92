package informer

import (
	"bytes"
	"sync"

	"github.com/berth/berth/pkg/events"
)

// maxDeletes bounds the unsent deletions. Past it, sending the whole state again is the cheaper way.
const maxDeletes = 50_000

// A mirror holds the cluster's trimmed objects, and what of them the function has not
// been sent. Changes coalesce by key, so a slow function costs no unbounded memory.
type mirror struct {
	// poke has room for one signal that there is something to send.
	poke chan struct{}

	// mu guards the fields below, and those of the shelves.
	mu      sync.Mutex
	shelves []*shelf
	// streaming is set while the function has, or is being sent, a state to which changes apply.
	streaming bool
	deletes   int
}

// A shelf is one resource's part of the mirror.
type shelf struct {
	// objects and unsent are keyed by namespace and name.
	objects map[string]stored
	unsent  map[string]update
	// listing counts the lists, so that one can tell what it has not seen.
	listing uint32
	// current is set while the shelf is complete and a watch keeps it so.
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

func newMirror(shelves int) *mirror {
	m := &mirror{poke: make(chan struct{}, 1)}
	for range shelves {
		m.shelves = append(m.shelves, &shelf{objects: map[string]stored{}, unsent: map[string]update{}})
	}
	return m
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// set stores an object's trimmed JSON, or deletes it if that is nil. No change sends nothing.
// A change that is not urgent waits for the feed's next tick, and so shares a request with others.
func (m *mirror) set(s *shelf, key string, data []byte, urgent bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, had := s.objects[key]
	switch {
	case data == nil && had:
		m.remove(s, key)
	case data == nil:
	case bytes.Equal(data, old.data):
		s.objects[key] = stored{old.data, s.listing}
	default:
		s.objects[key] = stored{data, s.listing}
		m.queue(s, key, update{events.ObjectPut, data})
	}
	if urgent && len(s.unsent) > 0 {
		signal(m.poke)
	}
}

func (m *mirror) remove(s *shelf, key string) {
	m.queue(s, key, update{events.ObjectDelete, s.objects[key].data})
	delete(s.objects, key)
	if m.deletes++; m.deletes > maxDeletes {
		m.streaming = false
	}
}

func (m *mirror) queue(s *shelf, key string, u update) {
	if m.streaming {
		s.unsent[key] = u
	}
}

// beginList and endList enclose a list. Objects that were not set between them are gone.
func (m *mirror) beginList(s *shelf) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.listing++
}

func (m *mirror) endList(s *shelf) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, o := range s.objects {
		if o.listing != s.listing {
			m.remove(s, key)
		}
	}
}

func (m *mirror) setCurrent(s *shelf, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.current = current
	signal(m.poke)
}

func (m *mirror) current() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.shelves {
		if !s.current {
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
	for _, s := range m.shelves {
		size += len(s.objects)
	}
	updates := append(make([]update, 0, size+1), update{eventType: events.SyncBegin})
	for _, s := range m.shelves {
		s.unsent = map[string]update{}
		for _, o := range s.objects {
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
	for _, s := range m.shelves {
		if len(s.unsent) == 0 {
			continue
		}
		for _, u := range s.unsent {
			updates = append(updates, u)
		}
		s.unsent = map[string]update{}
	}
	m.deletes = 0
	return updates, m.streaming
}
