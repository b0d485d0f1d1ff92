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
		victims := &extenderv1.MetaVictims{}
		r.victims = append(r.victims, victims)
		defer func() { r.Victims = append(r.Victims, uidsOf(victims)) }()
		if err := r.add(engine.Candidate{Name: node}); err != nil {
			return err
		}
		return r.in.members("a node's victims", func(key []byte) error {
			if is(key, "Pods") {
				return r.in.elements("Pods", func() error {
					pod := &extenderv1.MetaPod{}
					victims.Pods = append(victims.Pods, pod)
					return cmp.Or(r.scanUID(pod), r.countDetail())
				})
			}
			value, err := r.in.span(r.in.skip)
			if err == nil && is(key, "NumPDBViolations") && json.Unmarshal(r.in.data[value.start:value.end], &victims.NumPDBViolations) != nil {
				return errors.New("NumPDBViolations must be a whole number")
			}
			return err
		})
	})
}

func uidsOf(victims *extenderv1.MetaVictims) []string {
	uids := make([]string, len(victims.Pods))
	for i, pod := range victims.Pods {
		uids[i] = pod.UID
	}
	return uids
}

func (r *Request) scanUID(pod *extenderv1.MetaPod) error {
	return r.in.members("a victim", func(key []byte) error {
		switch {
		case is(key, "metadata"):
			return r.scanUID(pod)
		case is(key, "uid"):
			uid, err := r.in.text("a victim's UID")
			pod.UID = string(uid)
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
		result.NodeNameToMetaVictims[string(node.Name)] = r.victims[i]
		if decision.MoreVictims != nil {
			for _, uid := range decision.MoreVictims[i] {
				r.victims[i].Pods = append(r.victims[i].Pods, &extenderv1.MetaPod{UID: uid})
			}
		}
	}
	answer, err := json.Marshal(result)
	if err != nil {
		panic(err) // Strings and integers always marshal.
	}
	return answer
}
