package informer

import (
	"hash/maphash"
	"sync"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/internal/kube"
)

// maxDeletes bounds the unsent deletions. Past it, sending the whole state again is the cheaper way.
const maxDeletes = 50_000

// A mirror holds the cluster's trimmed objects, and what of them the function has not
// been sent. Puts coalesce by key, so a slow function costs no unbounded memory.
type mirror struct {
	// changed has room for one signal that there is something to send.
	changed chan struct{}
	seed    maphash.Seed

	// mu guards the fields below, and those of the tables.
	mu sync.Mutex
	// tables has one table for each resource, in the order in which they are sent.
	tables []*table
	// streaming is set while the function has, or is being sent, a state to which changes apply.
	streaming bool
	deletes   int
}

// A table is one resource's part of the mirror.
type table struct {
	kube.Resource
	// objects and unsentPuts are keyed by namespace and name.
	objects    map[string]stored
	unsentPuts map[string]string
	// unsentDeletes do not coalesce: the volume of a claim that has come and gone may still be made.
	unsentDeletes []string
	// listing counts the lists, so that one can tell what it has not seen.
	listing uint32
	health
}

type stored struct {
	// text is the key and then the data. One allocation for both halves the garbage collector's work.
	text    string
	listing uint32
	// uidHash tells an object from one that is made again under its name.
	uidHash uint32
}

// A sighting is an object as a list or a watch shows it.
type sighting struct {
	key, uid string
	// data is the trimmed JSON, packed, or empty if the object bears on no decision.
	data    string
	deleted bool
	// urgent is unset if the change can wait for the feed's next tick, and share a request with others.
	urgent bool
}

// An update is an event before it has its place in a stream.
type update struct {
	eventType string
	// data is JSON, which may be packed, or empty.
	data string
}

func newMirror(resources []kube.Resource) *mirror {
	m := &mirror{changed: make(chan struct{}, 1), seed: maphash.MakeSeed()}
	for _, r := range resources {
		m.tables = append(m.tables, &table{Resource: r, objects: map[string]stored{}, unsentPuts: map[string]string{}})
	}
	return m
}

// see brings one object up to date. No change sends nothing.
func (m *mirror) see(t *table, s sighting) {
	m.mu.Lock()
	defer m.mu.Unlock()
	uidHash := uint32(maphash.String(m.seed, s.uid))
	old, had := t.objects[s.key]
	if had && (s.data == "" || old.uidHash != uidHash) {
		m.remove(t, s.key, old.text[len(s.key):])
		had = false
	}
	switch {
	case s.data == "":
	case s.deleted:
		m.remove(t, s.key, s.data)
	case had && old.text[len(s.key):] == s.data:
		t.objects[old.text[:len(s.key)]] = stored{old.text, t.listing, uidHash}
	default:
		text := s.key + s.data
		key, data := text[:len(s.key)], text[len(s.key):]
		t.objects[key] = stored{text, t.listing, uidHash}
		if m.streaming {
			t.unsentPuts[key] = data
		}
	}
	if s.urgent && len(t.unsentPuts)+len(t.unsentDeletes) > 0 {
		pace.Signal(m.changed)
	}
}

func (m *mirror) remove(t *table, key, lastState string) {
	delete(t.objects, key)
	delete(t.unsentPuts, key)
	if m.streaming {
		t.unsentDeletes = append(t.unsentDeletes, lastState)
		m.deletes++
		m.streaming = m.deletes <= maxDeletes
	}
}

// beginList and endList enclose a list. Objects that were not seen between them are gone.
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
			m.remove(t, key, o.text[len(key):])
		}
	}
}

// takeAll begins a sync with the whole state, from which later changes are counted.
func (m *mirror) takeAll() []update {
	m.mu.Lock()
	defer m.mu.Unlock()
	size := 3 // The sync's two ends and a heartbeat, of which the feed adds the last two.
	for _, t := range m.tables {
		size += len(t.objects) + 1
	}
	updates := append(make([]update, 0, size), update{eventType: events.SyncBegin})
	for _, t := range m.tables {
		t.unsentPuts, t.unsentDeletes = map[string]string{}, nil
		if t.outageSent = t.outage; t.outage {
			updates = append(updates, t.outageUpdate(events.ObjectPut))
		}
		for key, o := range t.objects {
			updates = append(updates, update{events.ObjectPut, o.text[len(key):]})
		}
	}
	m.streaming, m.deletes = true, 0
	return updates
}

// takeChanges returns what has changed since the last take. It is false if only takeAll will do.
// Deletions come first, so that a figure does not rise before the deletion behind it shows.
// Only the end of an outage comes last, after the changes that it had kept back.
func (m *mirror) takeChanges() (updates []update, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var recoveries []update
	for _, t := range m.tables {
		for _, data := range t.unsentDeletes {
			updates = append(updates, update{events.ObjectDelete, data})
		}
		t.unsentDeletes = nil
	}
	for _, t := range m.tables {
		if t.outage && !t.outageSent {
			updates = append(updates, t.outageUpdate(events.ObjectPut))
		} else if !t.outage && t.outageSent {
			recoveries = append(recoveries, t.outageUpdate(events.ObjectDelete))
		}
		t.outageSent = t.outage
		for _, data := range t.unsentPuts {
			updates = append(updates, update{events.ObjectPut, data})
		}
		if len(t.unsentPuts) > 0 {
			t.unsentPuts = map[string]string{}
		}
	}
	m.deletes = 0
	return append(updates, recoveries...), m.streaming
}
