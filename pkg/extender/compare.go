package extender

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth/berth/pkg/engine"
)

// A Result is an answer in a form fit for comparing. A nil field is not stated.
type Result struct {
	Passed   map[string]bool
	Rejected map[string]string
	Error    string
	Scores   map[string]int64
}

// ParseResult reads any extender's answer to the verb.
func ParseResult(verb engine.Verb, answer []byte) (Result, error) {
	if verb.Scores() {
		var list extenderv1.HostPriorityList
		err := json.Unmarshal(answer, &list)
		result := Result{Scores: make(map[string]int64, len(list))}
		for _, priority := range list {
			result.Scores[priority.Host] = priority.Score
		}
		return result, err
	}
	var wire struct {
		extenderv1.ExtenderFilterResult
		extenderv1.ExtenderPreemptionResult
		// Nodes hides the field of the same name above, which would decode whole Nodes.
		Nodes *struct {
			Items []struct{ Metadata struct{ Name string } }
		}
	}
	if err := json.Unmarshal(answer, &wire); err != nil {
		return Result{}, err
	}
	result := Result{Error: wire.Error, Rejected: map[string]string{}}
	maps.Copy(result.Rejected, wire.FailedNodes)
	maps.Copy(result.Rejected, wire.FailedAndUnresolvableNodes)
	if wire.Nodes == nil && wire.NodeNames == nil && wire.NodeNameToMetaVictims == nil {
		if len(result.Rejected) == 0 && result.Error == "" {
			return Result{}, errors.New("it names no passing nodes, no rejected nodes and no Error")
		}
		return result, nil
	}
	result.Passed = map[string]bool{}
	for name := range wire.NodeNameToMetaVictims {
		result.Passed[name] = true
	}
	if wire.NodeNames != nil {
		for _, name := range *wire.NodeNames {
			result.Passed[name] = true
		}
	}
	if wire.Nodes != nil {
		for _, node := range wire.Nodes.Items {
			result.Passed[node.Metadata.Name] = true
		}
	}
	return result, nil
}

// Result is what Answer would say, in a form fit for comparing.
func (r *Request) Result(decision *engine.Decision) Result {
	if r.Verb.Scores() {
		result := Result{Scores: make(map[string]int64, len(decision.Scores))}
		for i, score := range decision.Scores {
			result.Scores[string(r.Nodes[i].Name)] = int64(score)
		}
		return result
	}
	result := Result{Error: decision.Error, Passed: map[string]bool{}, Rejected: map[string]string{}}
	for i, node := range r.Nodes {
		if rejection := decision.RejectionOf(i); rejection != nil {
			result.Rejected[string(node.Name)] = rejection.Message
		} else {
			result.Passed[string(node.Name)] = true
		}
	}
	return result
}

// Diff says, node by node, how got departs from what want states. A reason or an
// Error in want need only be the beginning of the one in got.
func Diff(want, got Result) []string {
	if want.Error != "" || got.Error != "" {
		if want.Error != "" && strings.HasPrefix(got.Error, want.Error) {
			return nil
		}
		return []string{want.summary() + " -> " + got.summary()}
	}
	changes := map[string]string{}
	for _, names := range []map[string]bool{want.Passed, got.Passed} {
		for name := range names {
			if want.Passed != nil && want.Passed[name] != got.Passed[name] {
				changes[name] = want.verdict(name) + " -> " + got.verdict(name)
			}
		}
	}
	for name, reason := range want.Rejected {
		if given, rejected := got.Rejected[name]; !rejected || !strings.HasPrefix(given, reason) {
			changes[name] = want.verdict(name) + " -> " + got.verdict(name)
		}
	}
	// No scores at all mean 0 for every node.
	scored := want.Scores
	if len(scored) == 0 {
		scored = got.Scores
	}
	for name := range scored {
		if want.Scores[name] != got.Scores[name] {
			changes[name] = fmt.Sprintf("score %d -> %d", want.Scores[name], got.Scores[name])
		}
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		lines = append(lines, name+": "+changes[name])
	}
	return lines
}

func (r Result) summary() string {
	if r.Error != "" {
		return "Error (" + r.Error + ")"
	}
	return fmt.Sprintf("%d passed, %d rejected", len(r.Passed), len(r.Rejected))
}

func (r Result) verdict(node string) string {
	switch reason := r.Rejected[node]; {
	case r.Passed[node]:
		return "passed"
	case reason != "":
		return "rejected (" + reason + ")"
	}
	return "not passed"
}
