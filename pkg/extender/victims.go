package extender

import (
	"cmp"
	"encoding/json"
	"errors"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/engine"
)

// scanVictims reads either form of a preemption's candidates: whole pods or their UIDs.
func (r *Request) scanVictims() error {
	return r.in.members("the map of victims", func(node []byte) error {
		if err := r.add(engine.Candidate{Name: node}); err != nil {
			return err
		}
		var uids []string
		var violations int64
		err := r.in.members("a node's victims", func(key []byte) error {
			if is(key, "Pods") {
				return r.in.elements("Pods", func() error {
					uids = append(uids, "")
					return cmp.Or(r.scanUID(&uids[len(uids)-1]), r.countDetail())
				})
			}
			value, err := r.in.span(r.in.skip)
			if err == nil && is(key, "NumPDBViolations") && json.Unmarshal(r.in.data[value.start:value.end], &violations) != nil {
				return errors.New("NumPDBViolations must be a whole number")
			}
			return err
		})
		r.Victims = append(r.Victims, uids)
		r.violations = append(r.violations, violations)
		return err
	})
}

func (r *Request) scanUID(uid *string) error {
	return r.in.members("a victim", func(key []byte) error {
		switch {
		case is(key, "metadata"):
			return r.scanUID(uid)
		case is(key, "uid"):
			text, err := r.in.text("a victim's UID")
			*uid = string(text)
			return err
		}
		return r.in.skip()
	})
}

func (r *Request) preemptAnswer(decision *engine.Decision) []byte {
	result := extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
	for i, node := range r.Nodes {
		if decision.RejectionOf(i) != nil {
			continue
		}
		uids := r.Victims[i]
		if decision.MoreVictims != nil {
			uids = append(uids, decision.MoreVictims[i]...)
		}
		victims := &extenderv1.MetaVictims{NumPDBViolations: r.violations[i]}
		for _, uid := range uids {
			victims.Pods = append(victims.Pods, &extenderv1.MetaPod{UID: uid})
		}
		result.NodeNameToMetaVictims[string(node.Name)] = victims
	}
	answer, err := json.Marshal(result)
	if err != nil {
		panic(err) // Strings and integers always marshal.
	}
	return answer
}
