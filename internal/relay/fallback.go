package relay

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/object"
)

// This file reads a request that berth has not answered. It takes one Node at a
// time, where package extender needs the whole request in memory.

// lenient accepts what package extender does. A key matches in any case.
var lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var errFound = errors.New("found")

// A lastValue ends the decoding, with errFound.
type lastValue []byte

func (v *lastValue) UnmarshalJSON(raw []byte) error {
	*v = bytes.Clone(raw)
	return errFound
}

// podOf reads no further than the Pod, which kube-scheduler puts first.
func podOf(request spool) (*object.Pod, error) {
	var args struct{ Pod *lastValue }
	if err := json.UnmarshalRead(request.reader(), &args, lenient); !errors.Is(err, errFound) {
		return nil, cmp.Or(err, errors.New("the request has no Pod"))
	}
	return object.DecodePod(*args.Pod)
}

// needsBerth is true of a pod that a wrong node can leave stuck. Without a snapshot, any claim may be a local one.
func needsBerth(pod *object.Pod) bool {
	return len(pod.Volumes) > 0 || len(pod.Capacity) > 0 || pod.JobRequests != ""
}

// An array is where a JSON array lies in the request.
type array struct{ start, end int64 }

func (a *array) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if opener, err := d.ReadToken(); opener.Kind() != '[' {
		return cmp.Or(err, errors.New("it must be a JSON array"))
	}
	a.start = d.InputOffset() - 1
	for d.PeekKind() != ']' {
		if _, err := d.ReadValue(); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	a.end = d.InputOffset()
	return err
}

// passNodes is the answer to a predicate that passes every node. It borrows the list from the request.
func passNodes(request spool) ([]piece, error) {
	var args struct {
		Nodes     *struct{ Items *array }
		NodeNames *array
	}
	if err := json.UnmarshalRead(request.reader(), &args, lenient); err != nil {
		return nil, err
	}
	text := strings.NewReader
	answer := []piece{text("{")}
	if args.Nodes != nil {
		answer = append(answer, text(`"Nodes":{"metadata":{}`))
		if items := args.Nodes.Items; items != nil {
			answer = append(answer, text(`,"items":`), request.section(items.start, items.end))
		}
		answer = append(answer, text("},"))
	}
	if names := args.NodeNames; names != nil {
		answer = append(answer, text(`"NodeNames":`), request.section(names.start, names.end), text(","))
	}
	return append(answer, text(`"FailedNodes":{},"FailedAndUnresolvableNodes":{},"Error":""}`)), nil
}

// victims are those of one node. Each is a whole Pod, or only its UID.
type victims struct {
	Pods []struct {
		UID      string
		Metadata struct{ UID string }
	}
	NumPDBViolations int64
}

// passVictims is the answer to a preemption that leaves kube-scheduler every candidate.
func passVictims(request spool) ([]piece, error) {
	var args struct{ NodeNameToVictims, NodeNameToMetaVictims map[string]victims }
	if err := json.UnmarshalRead(request.reader(), &args, lenient); err != nil {
		return nil, err
	}
	result := extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
	for _, candidates := range []map[string]victims{args.NodeNameToVictims, args.NodeNameToMetaVictims} {
		for node, victims := range candidates {
			kept := &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
			for _, pod := range victims.Pods {
				kept.Pods = append(kept.Pods, &extenderv1.MetaPod{UID: cmp.Or(pod.UID, pod.Metadata.UID)})
			}
			result.NodeNameToMetaVictims[node] = kept
		}
	}
	answer, err := json.Marshal(result, json.Deterministic(true), json.FormatNilSliceAsNull(true))
	return []piece{bytes.NewReader(append(answer, '\n'))}, err
}
