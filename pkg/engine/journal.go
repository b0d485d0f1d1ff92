package engine

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/object"
)

// An Entry is one step that the engine took. One of Change, Config, Checkpoint and
// the pair of Request and Decision is set. An engine that is given a Checkpoint and
// every later Entry, each at its time, takes the same decisions.
type Entry struct {
	Time       time.Time
	Change     *Change
	Config     *Config
	Checkpoint *Checkpoint
	// Request's nodes are borrowed: copy what must outlive the call.
	Request  *Request
	Decision *Decision
}

// Journal has write called for every step from now on, starting with a Checkpoint.
// write runs under the engine's lock, and must not block. A sync is journalled as
// the Checkpoint that it results in. Call Journal again for a new Checkpoint.
func (e *Engine) Journal(write func(Entry)) {
	e.lock()
	defer e.unlock()
	e.journal = write
	e.checkpoint()
}

func (e *Engine) record(entry Entry) {
	if e.journal != nil {
		entry.Time = e.now
		e.journal(entry)
	}
}

// A Checkpoint is a copy of all that an engine knows.
type Checkpoint struct {
	Config Config
	// Objects is nil before the first sync.
	Objects iter.Seq[object.Object]
	ledger  ledger.Saved
}

// Ledger is the JSON that Restore reads.
func (c *Checkpoint) Ledger() ([]byte, error) { return json.Marshal(c.ledger) }

func (e *Engine) checkpoint() {
	if e.journal == nil {
		return
	}
	c := &Checkpoint{Config: e.config, ledger: e.ledger.Save()}
	if e.synced {
		c.Objects = e.known.All()
	}
	e.record(Entry{Checkpoint: c})
}

// Restore replaces the ledger with that of a Checkpoint, whose objects have been applied.
// It reads what any earlier release wrote.
func (e *Engine) Restore(saved []byte) error {
	e.lock()
	defer e.unlock()
	if err := e.ledger.Restore(saved); err != nil {
		return fmt.Errorf("ledger: %w", err)
	}
	return nil
}
