package engine

import (
	"slices"
	"time"

	"github.com/berth/berth/pkg/internal/ledger"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A Verb is a question that kube-scheduler asks. It is also the question's route.
type Verb string

// The verbs.
const (
	Predicate  Verb = "predicate"
	Prioritize Verb = "prioritize"
	Preempt    Verb = "preempt"
	SameNode   Verb = "same-node/prioritize"
)

// Scores reports whether the verb is answered with scores rather than with verdicts.
func (v Verb) Scores() bool { return v == Prioritize || v == SameNode }

// A Request asks about one pod and some nodes.
type Request struct {
	Verb  Verb
	Pod   *object.Pod
	Nodes []Candidate
	// Whole is set if the request carries Node objects, and so figures of its own.
	Whole bool
	// Victims is for a Preempt. It has, in the order of the Nodes, the UIDs of the pods that kube-scheduler would evict.
	Victims [][]string
}

// A Candidate is a node on offer. Its bytes are borrowed, and the engine keeps none of them.
type Candidate struct {
	Name    []byte
	Figures []Annotation
}

// An Annotation is a capacity annotation of a Node in a request.
type Annotation struct {
	Key    []byte
	Figure placement.Figure
}

// A Decision answers a Request.
type Decision struct {
	// Rejections lists the distinct reasons given.
	Rejections []Rejection
	// verdicts has for each node 0 or 1 plus an index into Rejections. It is nil if all pass.
	verdicts []uint16
	// Error replaces the verdicts when no node passes for now, but one may soon.
	Error string
	// Scores has a score for each node. It is nil if the pod asks for nothing.
	Scores []uint8
	// Preference is set for the verb SameNode, and for a Predicate of a job whose runner keeps room.
	Preference Preference
	// MoreVictims may be nil. Otherwise it adds to the Request's Victims.
	MoreVictims [][]string
	// LastResort is zero unless the nodes that pass do so only as one.
	LastResort LastResort
}

// RejectionOf returns the rejection of the request's i-th node, or nil if it passes.
func (d *Decision) RejectionOf(i int) *Rejection {
	if d.verdicts == nil || d.verdicts[i] == 0 {
		return nil
	}
	return &d.Rejections[d.verdicts[i]-1]
}

// A Rejection is a reason shared by some nodes.
type Rejection struct {
	Reason placement.Reason
	// Class is empty if the reason concerns no one class.
	Class string
	// Message is for the pod. It says nothing of any one node, because kube-scheduler counts equal strings.
	Message string
	Nodes   int
	// Resolvable is set if victims on the node may still be ending. The pod then keeps its nomination.
	Resolvable bool
}

func rejectionOf(fault whatif.Fault, d *whatif.Demand) Rejection {
	return Rejection{Reason: fault.Reason, Class: fault.Class, Message: fault.Message(d), Resolvable: fault.Nominated}
}

// Unready is the decision that rejects each of so many nodes, because berth cannot judge them for now.
func Unready(nodes int, why string) Decision {
	return rejectAll(nodes, rejectionOf(whatif.Fault{Reason: placement.NotReady, Detail: why}, &whatif.Demand{}))
}

func rejectAll(nodes int, rejection Rejection) Decision {
	rejection.Nodes = nodes
	return Decision{Rejections: []Rejection{rejection}, verdicts: slices.Repeat([]uint16{1}, nodes)}
}

// A Wait is the engine's advice to ask again: after Longest, or sooner if Changed is closed.
type Wait struct {
	Longest time.Duration
	Changed <-chan struct{}
}

// Decide answers at once. A Predicate that passes nodes holds the pod's bytes on them.
func (e *Engine) Decide(req Request) Decision {
	decision, _ := e.Try(req, ledger.SettleTime)
	return decision
}

// Try is Decide for a caller that can wait, and has done so for the given time.
// If a better answer is likely soon, it changes nothing and returns a Wait instead.
func (e *Engine) Try(req Request, waited time.Duration) (Decision, *Wait) {
	e.lock()
	defer e.unlock()
	var decision Decision
	switch req.Verb {
	case Predicate:
		var longest time.Duration
		if decision, longest = e.predicate(req, waited); longest > 0 {
			return Decision{}, &Wait{longest, e.changed.Next()}
		}
	case Preempt:
		decision = e.preempt(req)
	case Prioritize:
		decision.Scores = e.score(req)
	case SameNode:
		if req.Pod.Runner == "" {
			return Decision{}, nil
		}
		decision = e.sameNode(req)
	}
	e.record(Entry{Request: &req, Decision: &decision})
	return decision, nil
}

// UsesLedger reports whether a Predicate for the pod could depend on holds, or make one.
func (e *Engine) UsesLedger(pod *object.Pod) bool {
	e.lock()
	defer e.unlock()
	return !e.demandOf(e.view().Demand, pod, false).Empty()
}

// Steers reports whether a pod that is being created has a claim still to be made on
// a class that berth counts, or may have: the feed can be late with a claim or a class.
func (e *Engine) Steers(pod *object.Pod) bool {
	e.lock()
	defer e.unlock()
	return slices.ContainsFunc(pod.Volumes, func(volume object.PodVolume) bool {
		spec := volume.Template
		if claim := e.known.Claims[pod.ClaimOf(volume)]; spec == nil && claim != nil {
			spec = &claim.ClaimSpec
		}
		if spec == nil || !e.hasSnapshot() {
			return true
		}
		name := e.catalog.ClassNameOf(spec)
		if spec.Volume != "" || name == "" {
			return false
		}
		// A class that has published nothing yet may well turn out to be local.
		class, counted := e.catalog.Classes[name]
		return e.known.Classes[state.Named(name)] == nil ||
			counted && (class.Factor > 0 || spec.Source != nil) && (class.DeviceClass != "" || !e.nodes.IsShared(name))
	})
}
