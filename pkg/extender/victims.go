package extender

import (
	"encoding/json"

	"github.com/go-faster/jx"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/engine"
)

// scanVictims reads either form of a preemption's candidates: whole pods or their UIDs.
func (r *Request) scanVictims(d *jx.Decoder) error {
	return members(d, "the map of victims", func(node []byte) error {
		victims := &extenderv1.MetaVictims{}
		r.victims = append(r.victims, victims)
		if err := r.add(engine.Candidate{Name: node}); err != nil {
			return err
		}
		return members(d, "a node's victims", func(key []byte) (err error) {
			switch {
			case is(key, "Pods"):
				return elements(d, "Pods", func() error {
					pod := &extenderv1.MetaPod{}
					victims.Pods = append(victims.Pods, pod)
					if err := r.countDetail(); err != nil {
						return err
					}
					return scanUID(d, pod)
				})
			case is(key, "NumPDBViolations") && d.Next() != jx.Null:
				if victims.NumPDBViolations, err = d.Int64(); err != nil {
					return requestError("NumPDBViolations must be a whole number")
				}
				return nil
			}
			return d.Skip()
		})
	})
}

func scanUID(d *jx.Decoder, pod *extenderv1.MetaPod) error {
	return members(d, "a victim", func(key []byte) error {
		switch {
		case is(key, "metadata"):
			return scanUID(d, pod)
		case is(key, "uid"):
			uid, err := str(d, "a victim's UID")
			pod.UID = string(uid)
			return err
		}
		return d.Skip()
	})
}

func (r *Request) preemptAnswer(decision *engine.Decision) []byte {
	result := extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
	for i, node := range r.Nodes {
		if decision.RejectionOf(i) == nil {
			result.NodeNameToMetaVictims[string(node.Name)] = r.victims[i]
		}
	}
	answer, err := json.Marshal(result)
	if err != nil {
		panic(err) // Strings and integers always marshal.
	}
	return answer
}
