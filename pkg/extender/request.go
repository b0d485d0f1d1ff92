// Package extender reads and writes kube-scheduler's extender JSON. It scans a
// request for the few fields that berth uses, and answers with the request's own
// bytes, so a Node is never decoded. Its tests hold it to the types in
// k8s.io/kube-scheduler/extender/v1.
package extender

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/podjson"
	"github.com/berth/berth/pkg/placement"
)

const (
	maxNodes = 20_000
	// maxDetails bounds a request's capacity annotations, and its victims.
	maxDetails = 50 * maxNodes
	// Memory is reserved for itemsPerStep nodes or details at a time, at itemCost bytes each.
	itemsPerStep = 256
	itemCost     = 256
)

// ErrNoMemory is from DecodeWithin if it is denied memory. The same request may succeed later.
var ErrNoMemory = podjson.ErrNoMemory

// A Request is a decoded request. It borrows from the body that it was read from.
// Decoding into a used Request reuses its memory.
type Request struct {
	engine.Request
	in scanner
	// spans locates each whole Node in the body.
	spans   []span
	figures []engine.Annotation
	// violations has the NumPDBViolations of a Preempt, in the order of the nodes.
	violations []int64
	details    int
	// items counts the nodes and details for which reserve is asked.
	items   int
	reserve podjson.Reserve
	// out is the memory of the last answer.
	out []byte
}

type span struct{ start, end int }

// Decode reads the body of a request for the verb.
func (r *Request) Decode(verb engine.Verb, body []byte) error {
	return r.DecodeWithin(verb, body, nil)
}

// DecodeWithin is Decode that asks reserve, unless that is nil, for memory before it takes it.
func (r *Request) DecodeWithin(verb engine.Verb, body []byte, reserve func(bytes int) bool) error {
	*r = Request{
		Request: engine.Request{Verb: verb, Nodes: r.Nodes[:0]},
		in:      scanner{data: body}, spans: r.spans[:0], figures: r.figures[:0], out: r.out, reserve: reserve,
	}
	err := r.scan()
	if errors.Is(err, errSyntax) {
		// encoding/json has the words for what is wrong.
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, &struct{}{})); ok {
			return fmt.Errorf("%w at byte %d: %w", errSyntax, syntax.Offset, syntax)
		}
	}
	return err
}

func (r *Request) scan() error {
	forms := 0
	err := r.in.members("the request", func(key []byte) error {
		var scan func() error
		switch preempt := r.Verb == engine.Preempt; {
		case r.in.peek() == 'n':
			return r.in.skip()
		case is(key, "Pod"):
			return r.scanPod()
		case !preempt && is(key, "Nodes"):
			scan, r.Whole = r.scanNodes, true
		case !preempt && is(key, "NodeNames"):
			scan = r.scanNames
		case preempt && (is(key, "NodeNameToMetaVictims") || is(key, "NodeNameToVictims")):
			scan = r.scanVictims
		default:
			return r.in.skip()
		}
		if forms++; forms > 1 {
			return errors.New("the request lists its nodes twice")
		}
		return scan()
	})
	switch err = cmp.Or(err, r.in.end()); {
	case err != nil:
		return err
	case r.Pod == nil:
		return errors.New("the request has no Pod")
	case forms == 0 && r.Verb == engine.Preempt:
		return errors.New("the request has neither NodeNameToVictims nor NodeNameToMetaVictims")
	case forms == 0:
		return errors.New("the request has neither Nodes nor NodeNames")
	}
	return nil
}

func (r *Request) scanPod() error {
	pod, err := r.in.span(r.in.skip)
	if err != nil {
		return err
	}
	r.Pod, err = podjson.Decode(r.in.data[pod.start:pod.end], 1, r.reserve)
	return err
}

var (
	errTooManyNodes   = fmt.Errorf("the request has more than the limit of %d nodes", maxNodes)
	errTooManyDetails = fmt.Errorf("the request has more than the limit of %d capacity annotations or victims", maxDetails)
)

func (r *Request) add(candidate engine.Candidate) error {
	if len(r.Nodes) == maxNodes {
		return errTooManyNodes
	}
	r.Nodes = append(r.Nodes, candidate)
	return r.countItem()
}

func (r *Request) countDetail() error {
	if r.details++; r.details > maxDetails {
		return errTooManyDetails
	}
	return r.countItem()
}

func (r *Request) countItem() error {
	if r.items++; r.items%itemsPerStep == 1 {
		return r.reserve.Take(itemsPerStep * itemCost)
	}
	return nil
}

func (r *Request) scanNames() error {
	return r.in.elements("NodeNames", func() error {
		name, err := r.in.text("each of NodeNames")
		if err != nil {
			return err
		}
		return r.add(engine.Candidate{Name: name})
	})
}

func (r *Request) scanNodes() error {
	return r.in.members("Nodes", func(key []byte) error {
		if !is(key, "items") {
			return r.in.skip()
		}
		r.Nodes, r.spans = r.Nodes[:0], r.spans[:0]
		return r.in.elements("Nodes.items", func() error {
			node, err := r.in.span(r.scanNode)
			r.spans = append(r.spans, node)
			return err
		})
	})
}

func (r *Request) scanNode() error {
	var name []byte
	first := len(r.figures)
	err := r.in.members("each of Nodes.items", func(key []byte) error {
		if !is(key, "metadata") {
			return r.in.skip()
		}
		return r.in.members("a Node's metadata", func(key []byte) (err error) {
			switch {
			case is(key, "name"):
				name, err = r.in.text("a Node's name")
				return err
			case is(key, "annotations"):
				return r.in.members("a Node's annotations", r.scanAnnotation)
			}
			return r.in.skip()
		})
	})
	return cmp.Or(err, r.add(engine.Candidate{Name: name, Figures: r.figures[first:]}))
}

func (r *Request) scanAnnotation(key []byte) error {
	if !bytes.HasPrefix(key, []byte("capacity.topolvm.")) {
		return r.in.skip()
	}
	value, err := r.in.text("a capacity annotation")
	r.figures = append(r.figures, engine.Annotation{Key: key, Figure: placement.ParseFigure(string(value))})
	return cmp.Or(err, r.countDetail())
}
