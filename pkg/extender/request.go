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
	"io"

	"github.com/go-faster/jx"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const (
	maxNodes = 20_000
	// maxPodBytes is above what the API server accepts.
	maxPodBytes = 4 << 20
	// maxDetails bounds a request's capacity annotations, and its victims.
	maxDetails = 50 * maxNodes
)

// A Request is a decoded request. It borrows from the body that it was read from.
// Decoding into a used Request reuses its memory.
type Request struct {
	engine.Request
	body []byte
	// spans locates each whole Node in body.
	spans   []span
	figures []engine.Annotation
	// victims follows the order of the nodes of a Preempt.
	victims []*extenderv1.MetaVictims
	details int
	// out is the memory of the last answer.
	out []byte
}

type span struct{ start, end int }

// A requestError is about valid JSON that is not a valid request.
type requestError string

func (e requestError) Error() string { return string(e) }

// Decode reads the body of a request for the verb.
func (r *Request) Decode(verb engine.Verb, body []byte) error {
	*r = Request{
		Request: engine.Request{Verb: verb, Nodes: r.Nodes[:0]},
		body:    body, spans: r.spans[:0], figures: r.figures[:0], out: r.out,
	}
	if tooDeep(body) {
		return fmt.Errorf("the JSON is nested deeper than the limit of %d", maxDepth)
	}
	err := r.scan()
	if invalid, ok := errors.AsType[requestError](err); ok {
		return invalid
	}
	if err != nil {
		// encoding/json says what is wrong in fewer and better words.
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, &struct{}{})); ok {
			return fmt.Errorf("invalid JSON at byte %d: %w", syntax.Offset, syntax)
		}
		return fmt.Errorf("invalid JSON: %w", err)
	}
	return nil
}

func (r *Request) scan() error {
	forms := 0
	d := jx.DecodeBytes(r.body)
	err := members(d, "the request", func(key []byte) error {
		var scan func(*jx.Decoder) error
		switch preempt := r.Verb == engine.Preempt; {
		case d.Next() == jx.Null:
			return d.Null()
		case is(key, "Pod"):
			return r.scanPod(d)
		case !preempt && is(key, "Nodes"):
			scan, r.Whole = r.scanNodes, true
		case !preempt && is(key, "NodeNames"):
			scan = r.scanNames
		case preempt && (is(key, "NodeNameToMetaVictims") || is(key, "NodeNameToVictims")):
			scan = r.scanVictims
		default:
			return d.Skip()
		}
		if forms++; forms > 1 {
			return requestError("the request lists its nodes twice")
		}
		return scan(d)
	})
	switch {
	case err != nil:
		return err
	case !errors.Is(d.Skip(), io.EOF):
		return errors.New("data after the request")
	case r.Pod == nil:
		return requestError("the request has no Pod")
	case forms == 0 && r.Verb == engine.Preempt:
		return requestError("the request has neither NodeNameToVictims nor NodeNameToMetaVictims")
	case forms == 0:
		return requestError("the request has neither Nodes nor NodeNames")
	}
	return nil
}

func (r *Request) scanPod(d *jx.Decoder) error {
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	if len(raw) > maxPodBytes {
		return requestError(fmt.Sprintf("the Pod is larger than the limit of %d MiB", maxPodBytes>>20))
	}
	if r.Pod, err = object.DecodePod(raw); err != nil {
		return requestError("Pod: " + err.Error())
	}
	return nil
}

func (r *Request) add(candidate engine.Candidate) error {
	if len(r.Nodes) == maxNodes {
		return requestError(fmt.Sprintf("the request has more than the limit of %d nodes", maxNodes))
	}
	r.Nodes = append(r.Nodes, candidate)
	return nil
}

func (r *Request) countDetail() error {
	if r.details++; r.details > maxDetails {
		return requestError(fmt.Sprintf("the request has more than the limit of %d capacity annotations or victims", maxDetails))
	}
	return nil
}

func (r *Request) scanNames(d *jx.Decoder) error {
	return elements(d, "NodeNames", func() error {
		name, err := str(d, "each of NodeNames")
		if err != nil {
			return err
		}
		return r.add(engine.Candidate{Name: name})
	})
}

func (r *Request) scanNodes(d *jx.Decoder) error {
	return members(d, "Nodes", func(key []byte) error {
		if !is(key, "items") {
			return d.Skip()
		}
		r.Nodes, r.spans = r.Nodes[:0], r.spans[:0]
		var node jx.Decoder
		return elements(d, "Nodes.items", func() error {
			raw, err := d.Raw()
			if err != nil {
				return err
			}
			start := cap(r.body) - cap(raw)
			r.spans = append(r.spans, span{start, start + len(raw)})
			node.ResetBytes(raw)
			candidate, err := r.scanNode(&node)
			if err != nil {
				return err
			}
			return r.add(candidate)
		})
	})
}

var errEnough = errors.New("the rest is not needed")

// scanNode reads a Node that is known to be valid JSON, and stops as soon as it has
// the name and the annotations. Kubernetes writes them before the bulk of the object.
func (r *Request) scanNode(d *jx.Decoder) (engine.Candidate, error) {
	var candidate engine.Candidate
	var named, annotated bool
	first := len(r.figures)
	field := func(key []byte) (err error) {
		switch {
		case is(key, "name"):
			named = true
			candidate.Name, err = str(d, "a Node's name")
		case is(key, "annotations"):
			annotated = true
			err = r.scanAnnotations(d)
		default:
			err = d.Skip()
		}
		if err == nil && named && annotated {
			return errEnough
		}
		return err
	}
	err := members(d, "each of Nodes.items", func(key []byte) error {
		if !is(key, "metadata") {
			return d.Skip()
		}
		return cmp.Or(members(d, "a Node's metadata", field), errEnough)
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	candidate.Figures = r.figures[first:]
	return candidate, err
}

func (r *Request) scanAnnotations(d *jx.Decoder) error {
	return members(d, "a Node's annotations", func(key []byte) error {
		if !bytes.HasPrefix(key, []byte("capacity.topolvm.")) {
			return d.Skip()
		}
		value, err := str(d, "a capacity annotation")
		if err != nil {
			return err
		}
		r.figures = append(r.figures, engine.Annotation{Key: key, Figure: placement.ParseFigure(string(value))})
		return r.countDetail()
	})
}
