// Package engine decides where a pod's disk fits. It keeps a snapshot of the
// cluster and a ledger of promised bytes under one lock, and does no I/O: all it
// knows arrives through Apply and Decide, and all time through its clock.
package engine

import (
	"sync"
	"time"

	"github.com/berth/berth/internal/pace"
	"github.com/berth/berth/pkg/internal/amounts"
	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// staleAfter is how long a live snapshot is trusted without a heartbeat.
const staleAfter = 30 * time.Second

// Mode says where the snapshot comes from.
type Mode string

// The modes.
const (
	// NoSnapshot judges a pod's annotations against the Nodes in its request.
	NoSnapshot Mode = "none"
	// Fixed has a snapshot in which time stands still. Requests promise nothing.
	Fixed Mode = "fixed"
	// Live follows a feed.
	Live Mode = "live"
)

// Config is all that an Engine is told apart from changes and requests.
type Config struct {
	placement.Policy
	Mode Mode
	// DryRun makes requests promise nothing, for when their answers are not used.
	DryRun bool
	// Grows is set if nodes are asked for, so that waiting pods have room reserved on them. NewNodeTimeout is GrowthOptions.Patience.
	Grows          bool
	NewNodeTimeout time.Duration
}

// An Engine is safe for concurrent use.
type Engine struct {
	clock   func() time.Time
	planner planner

	// mu guards everything below.
	mu     sync.Mutex
	now    time.Time // the clock's reading when mu was taken
	config Config
	// known is empty until synced. staged gathers its replacement between Begin and End.
	known   *state.Objects
	staged  *state.Resync
	synced  bool
	catalog state.Catalog
	limits  whatif.KeepLimits
	// cut has the room of each placed runner that keeps less than it asks for.
	cut    map[object.Key]amounts.List
	nodes  *state.Nodes
	ledger *ledger.Ledger
	waker
	// awaited has the late objects, and the pods that name them, for which a request has waited in vain.
	awaited map[lateObject]bool
	// changed is sent when the answer to a request may differ.
	changed  pace.Broadcast
	bindings Bindings
	// refusals counts, by class, the claims that a node has turned down.
	refusals map[string]int64
	// resorts has when each kind of last resort was last taken.
	resorts map[LastResort]time.Time
	journal func(Entry)
	// offered is scratch space: the id of each node in the request at hand.
	offered []int
}

// New returns an engine that knows nothing yet.
func New(config Config, clock func() time.Time) *Engine {
	e := &Engine{clock: clock, config: config, known: state.NewObjects(), nodes: state.NewNodes(), awaited: map[lateObject]bool{}, refusals: map[string]int64{}}
	e.ledger, e.searches = ledger.New(e.nodes), map[object.Key]search{}
	e.resorts, e.turnedDown, e.cut = map[LastResort]time.Time{}, map[object.Key]bool{}, map[object.Key]amounts.List{}
	e.reclassify()
	return e
}

// NewFixed returns an engine in mode Fixed that knows the given objects.
func NewFixed(policy placement.Policy, objects []object.Object) *Engine {
	e := New(Config{Policy: policy, Mode: Fixed}, time.Now)
	e.Apply(Sync(objects)...)
	return e
}

// lock takes mu and brings the ledger up to the clock.
func (e *Engine) lock() {
	e.mu.Lock()
	e.now = e.clock()
	e.ledger.SetClock(e.now)
	if e.config.Mode == Live {
		e.ledger.ExpireHolds()
	}
}

func (e *Engine) unlock() { e.mu.Unlock() }

// Configure replaces the configuration.
func (e *Engine) Configure(config Config) {
	e.lock()
	defer e.unlock()
	e.config = config
	e.reclassify()
	e.record(Entry{Config: &config})
}

// Ready reports whether the engine needs no snapshot, or has a fresh one.
func (e *Engine) Ready() bool {
	e.lock()
	defer e.unlock()
	return e.config.Mode == NoSnapshot || e.fresh()
}

func (e *Engine) fresh() bool {
	return e.hasSnapshot() && (e.config.Mode == Fixed || e.now.Sub(e.ledger.Heard()) <= staleAfter)
}

func (e *Engine) hasSnapshot() bool {
	return e.synced && e.config.Mode != NoSnapshot
}
