package extender

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/berth/berth/pkg/engine"
)

// Answer writes the decision in the request's form and order. The pieces are to be
// sent in a row. They borrow from the request and its body, so call it once.
func (r *Request) Answer(decision *engine.Decision) [][]byte {
	switch {
	case r.Verb == engine.Preempt:
		return [][]byte{r.preemptAnswer(decision)}
	case r.Verb.Scores():
		return [][]byte{r.scores(decision.Scores)}
	case decision.Error != "":
		return [][]byte{ErrorAnswer(decision.Error)}
	}
	var pieces [][]byte
	w := jx.Writer{Buf: r.out[:0]}
	if r.Whole {
		pieces = r.passingNodes(decision)
		w.RawStr(`]},"NodeNames":null`)
	} else {
		w.RawStr(`{"Nodes":null,"NodeNames":[`)
		for i := range r.Nodes {
			if decision.RejectionOf(i) == nil {
				w.ByteStr(r.Nodes[i].Name)
				w.Comma()
			}
		}
		closeList(&w, ']')
	}
	w.RawStr(`,"FailedNodes":{`)
	if slices.ContainsFunc(decision.Rejections, func(r engine.Rejection) bool { return r.Resolvable }) {
		r.writeRejections(&w, decision, true)
	}
	closeList(&w, '}')
	w.RawStr(`,"FailedAndUnresolvableNodes":{`)
	r.writeRejections(&w, decision, false)
	closeList(&w, '}')
	w.RawStr(`,"Error":""}`)
	r.out = w.Buf
	return append(pieces, w.Buf)
}

func (r *Request) writeRejections(w *jx.Writer, decision *engine.Decision, resolvable bool) {
	for i := range r.Nodes {
		if rejection := decision.RejectionOf(i); rejection != nil && rejection.Resolvable == resolvable {
			w.ByteStr(r.Nodes[i].Name)
			w.RawStr(":")
			w.Str(rejection.Message)
			w.Comma()
		}
	}
}

// ErrorAnswer is the answer to a Predicate that has kube-scheduler try the pod again soon.
func ErrorAnswer(message string) []byte {
	var w jx.Writer
	w.RawStr(`{"Nodes":null,"NodeNames":null,"FailedNodes":{},"FailedAndUnresolvableNodes":{},"Error":`)
	w.Str(message)
	w.ObjEnd()
	return w.Buf
}

// passingNodes gives each run of passing Nodes as one piece of the body, commas included.
func (r *Request) passingNodes(decision *engine.Decision) [][]byte {
	pieces := [][]byte{[]byte(`{"Nodes":{"metadata":{},"items":[`)}
	for i := 0; i < len(r.spans); i++ {
		if decision.RejectionOf(i) != nil {
			continue
		}
		start := r.spans[i].start
		for i+1 < len(r.spans) && decision.RejectionOf(i+1) == nil {
			i++
		}
		if len(pieces) > 1 {
			pieces = append(pieces, []byte(","))
		}
		pieces = append(pieces, r.in.data[start:r.spans[i].end])
	}
	return pieces
}

func (r *Request) scores(scores []uint8) []byte {
	w := jx.Writer{Buf: r.out[:0]}
	w.ArrStart()
	for i, score := range scores {
		w.RawStr(`{"Host":`)
		w.ByteStr(r.Nodes[i].Name)
		w.Buf = append(strconv.AppendUint(append(w.Buf, `,"Score":`...), uint64(score), 10), "},"...)
	}
	closeList(&w, ']')
	r.out = w.Buf
	return w.Buf
}

// closeList ends a list whose every element was followed by a comma.
func closeList(w *jx.Writer, bracket byte) {
	w.Buf = append(bytes.TrimSuffix(w.Buf, []byte(",")), bracket)
}
