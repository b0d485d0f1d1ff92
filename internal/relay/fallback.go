package relay

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/object"
)

// This file reads a request that berth has not answered. It takes one Node at a
// time, where package extender needs the whole request in memory.

// members calls visit for each key of an object that is not null, in lower case, since keys match in any case.
func members(d *jx.Decoder, visit func(key string) error) error {
	return d.Obj(func(d *jx.Decoder, key string) error {
		if d.Next() == jx.Null {
			return d.Null()
		}
		return visit(strings.ToLower(key))
	})
}

func decoderOf(request *spool) *jx.Decoder {
	if request.file == nil {
		return jx.DecodeBytes(request.memory)
	}
	return jx.Decode(request.reader(), 32<<10)
}

func decode[T any](d *jx.Decoder) (value T, err error) {
	raw, err := d.Raw()
	if err == nil {
		err = json.Unmarshal(raw, &value)
	}
	return value, err
}

var errFound = errors.New("found")

// podOf reads no further than the Pod, which kube-scheduler puts first.
func podOf(request *spool) (pod *object.Pod, err error) {
	d := decoderOf(request)
	err = members(d, func(key string) error {
		if key != "pod" {
			return d.Skip()
		}
		raw, err := d.Raw()
		if err == nil {
			pod, err = object.DecodePod(raw)
		}
		return cmp.Or(err, errFound)
	})
	if errors.Is(err, errFound) {
		return pod, nil
	}
	return nil, cmp.Or(err, errors.New("the request has no Pod"))
}

// needsBerth is true of a pod that a wrong node can leave stuck. Without a snapshot, any claim may be a local one.
func needsBerth(pod *object.Pod) bool {
	return len(pod.Volumes) > 0 || len(pod.Capacity) > 0 || pod.JobRequests != ""
}

// passNodes writes the answer to a predicate that passes every node, in the request's form.
func passNodes(to io.Writer, request *spool) error {
	// A bufio.Writer keeps its first error for Flush.
	w, d := bufio.NewWriter(to), decoderOf(request)
	write := func(text string) { _, _ = w.WriteString(text) }
	copyArray := func() error {
		separator := ""
		write("[")
		defer write("]")
		return d.Arr(func(d *jx.Decoder) error {
			raw, err := d.Raw()
			write(separator)
			_, _ = w.Write(raw)
			separator = ","
			return err
		})
	}
	write("{")
	err := members(d, func(key string) error {
		switch key {
		case "nodenames":
			write(`"NodeNames":`)
			defer write(",")
			return copyArray()
		case "nodes":
			write(`"Nodes":{"metadata":{}`)
			defer write("},")
			return members(d, func(key string) error {
				if key != "items" {
					return d.Skip()
				}
				write(`,"items":`)
				return copyArray()
			})
		}
		return d.Skip()
	})
	write(`"FailedNodes":{},"FailedAndUnresolvableNodes":{},"Error":""}`)
	return cmp.Or(err, w.Flush())
}

// A victim is a whole Pod, or only its UID.
type victim struct {
	UID      types.UID
	Metadata struct{ UID types.UID }
}

// passVictims writes the answer to a preemption that leaves kube-scheduler every candidate.
func passVictims(to io.Writer, request *spool) error {
	d, result := decoderOf(request), extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
	err := members(d, func(key string) error {
		if !slices.Contains([]string{"nodenametovictims", "nodenametometavictims"}, key) {
			return d.Skip()
		}
		return d.Obj(func(d *jx.Decoder, node string) error {
			victims, err := decode[struct {
				Pods             []victim
				NumPDBViolations int64
			}](d)
			kept := &extenderv1.MetaVictims{NumPDBViolations: victims.NumPDBViolations}
			for _, pod := range victims.Pods {
				kept.Pods = append(kept.Pods, &extenderv1.MetaPod{UID: string(cmp.Or(pod.UID, pod.Metadata.UID))})
			}
			result.NodeNameToMetaVictims[node] = kept
			return err
		})
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(to).Encode(result)
}
