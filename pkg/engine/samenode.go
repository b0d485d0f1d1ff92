package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// An Outcome is what came of looking for a job pod's runner.
type Outcome string

// The outcomes. Only Followed and NotOffered have a node.
const (
	Followed          Outcome = "followed"
	TurnedOff         Outcome = "off"
	RunnerNotFound    Outcome = "runner_not_found"
	RunnerUnscheduled Outcome = "runner_unscheduled"
	NoFreshSnapshot   Outcome = "no_snapshot"
	NotOffered        Outcome = "node_not_offered"
)

// A Preference is a job pod's wish for its runner's node. It is zero for any other pod.
type Preference struct {
	Outcome  Outcome            `json:"outcome"`
	Affinity placement.Affinity `json:"affinity"`
	Node     string             `json:"node,omitempty"`
	// Hostname is the node's own value of kubernetes.io/hostname, if it has one.
	Hostname string   `json:"hostname,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Bindings counts the job pods that were bound with the preference on.
type Bindings struct {
	// Hits landed on their runner's node, and Misses elsewhere.
	Hits, Misses int64
}

// Prefer works out a pod's Preference.
func (e *Engine) Prefer(pod *object.Pod) Preference {
	e.lock()
	defer e.unlock()
	return e.prefer(pod)
}

func (e *Engine) prefer(pod *object.Pod) Preference {
	if pod.Runner == "" {
		return Preference{}
	}
	key := object.Key{Namespace: pod.Namespace, Name: pod.Runner}
	runner, placed := e.known.Placed[key]
	waiting := e.known.Pending[key]
	// To keep room for a job is to ask for the preference, unless the runner says otherwise.
	keeps := runner.Keeps()
	if waiting != nil {
		runner.Switch, keeps = waiting.Switch, waiting.JobRequests != ""
	}
	var p Preference
	p.Affinity, p.Warnings = placement.SameNode(pod.SameNode, runner.Switch, e.config.SameNode || keeps)

	// A runner out of sight may have turned the preference on, so its absence is
	// worth a warning unless the job pod itself says off.
	var why string
	switch {
	case p.Affinity == placement.Off && (placed || waiting != nil || pod.SameNode == string(placement.Off)):
		p.Outcome = TurnedOff
	case !e.fresh():
		p.Outcome, why = NoFreshSnapshot, "berth has no fresh snapshot of the cluster"
	case waiting != nil:
		p.Outcome, why = RunnerUnscheduled, fmt.Sprintf("runner pod %.130q is not scheduled yet", key)
	case !placed:
		p.Outcome, why = RunnerNotFound, fmt.Sprintf("runner pod %.130q was not found", key)
	default:
		p.Outcome, p.Node = Followed, runner.Node
		if n := e.known.Nodes[state.Named(runner.Node)]; n != nil {
			p.Hostname = n.Labels[corev1.LabelHostname]
		}
	}
	if why != "" {
		p.Warnings = append(p.Warnings, "no same-node preference: "+why)
	}
	return p
}

func (e *Engine) sameNode(req Request) Decision {
	d := Decision{Preference: e.prefer(req.Pod), Scores: make([]uint8, len(req.Nodes))}
	if d.Preference.Outcome != Followed {
		return d
	}
	d.Preference.Outcome = NotOffered
	for i := range req.Nodes {
		if string(req.Nodes[i].Name) == d.Preference.Node {
			d.Scores[i], d.Preference.Outcome = placement.MaxScore, Followed
		}
	}
	return d
}

// preferenceAt is a job's Preference once a filter has decided, with why it misses its runner's node if it does.
func (e *Engine) preferenceAt(pod *object.Pod, offer []Candidate, decision *Decision) Preference {
	p := e.prefer(pod)
	i := slices.IndexFunc(offer, func(c Candidate) bool { return string(c.Name) == p.Node })
	switch {
	case i < 0:
		p.Outcome = NotOffered
		p.Warnings = append(p.Warnings, "kube-scheduler did not offer the runner's node "+p.Node+": one of its own filters rejects it, or its sample leaves it out")
	case decision.RejectionOf(i) != nil:
		p.Warnings = append(p.Warnings, "the runner's node "+p.Node+" is rejected: "+decision.RejectionOf(i).Message)
	}
	return p
}

func (e *Engine) countBinding(pod *object.Pod) {
	switch p := e.prefer(pod); {
	case p.Outcome != Followed:
	case p.Node == pod.NodeName:
		e.bindings.Hits++
	default:
		e.bindings.Misses++
	}
}
