package replay

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/object"
)

const (
	// openPods is how many other pods may be asked about before one that comes back counts as a new pod.
	openPods = 10_000
	// countedNodes bounds the spread, in a recording of nodes that come and go. The rest count as otherNodes.
	countedNodes = 20_000
	otherNodes   = "(others)"
)

// outcomes is what the differences come to, in pods.
type outcomes struct {
	Pods int `json:"pods"`
	// Refused found a node at some time in the recording and never in the replay. Admitted is the reverse.
	Refused  int `json:"refused"`
	Admitted int `json:"admitted"`
	// Moved have none of their recorded best nodes among the replayed ones. Tied have some, but not the same.
	Moved int `json:"moved"`
	Tied  int `json:"tied"`
	// Spread is where the moved pods' best nodes are, the largest change first.
	Spread []nodeShift `json:"spread"`
}

type nodeShift struct {
	Node     string `json:"node"`
	Recorded int    `json:"recorded"`
	Replayed int    `json:"replayed"`
}

func (n nodeShift) change() int { return max(n.Replayed-n.Recorded, n.Recorded-n.Replayed) }

type podID struct {
	object.Key
	uid string
}

// A fate is what has become of one pod so far.
type fate struct {
	passedRecorded, passedReplayed bool
	// scored is set at the first attempt that has scores, after which the rest stands.
	scored bool
	// from and to are set if the pod has another best node.
	from, to string
	tied     bool
}

// A tally turns decisions into outcomes, in bounded memory.
type tally struct {
	outcomes
	// recent and older are two generations of the pods that may be asked about again.
	recent, older map[podID]*fate
	shifts        map[string]*nodeShift
	// filtered is the pod of the last predicate, and passed the nodes that the replay left it.
	filtered podID
	passed   map[string]bool
}

func newTally() *tally { return &tally{recent: map[podID]*fate{}, shifts: map[string]*nodeShift{}} }

func (t *tally) add(req *engine.Request, recorded, replayed extender.Result) {
	id := podID{req.Pod.Key, req.Pod.UID}
	switch req.Verb {
	case engine.Predicate:
		// kube-scheduler asks for no scores if one node is left, so until it does, all that pass are equal.
		f, before, after := t.fateOf(id), passing(req, recorded), passing(req, replayed)
		f.passedRecorded, f.passedReplayed = f.passedRecorded || len(before) > 0, f.passedReplayed || len(after) > 0
		f.compare(id, before, after)
		t.filtered, t.passed = id, after
	case engine.Prioritize:
		f, scores := t.fateOf(id), replayed.Scores
		if t.filtered == id {
			scores = maps.Clone(scores)
			maps.DeleteFunc(scores, func(node string, _ int64) bool { return !t.passed[node] })
		}
		if len(recorded.Scores) > 0 && len(scores) > 0 {
			f.compare(id, best(recorded.Scores), best(scores))
			f.scored = true
		}
	default: // Preemption and the same-node score choose no best node by themselves.
	}
}

// passing allows for a hand-written answer, which may state only the rejections.
func passing(req *engine.Request, result extender.Result) map[string]bool {
	if result.Error != "" {
		return nil
	} else if result.Passed != nil {
		return result.Passed
	}
	nodes := map[string]bool{}
	for _, node := range req.Nodes {
		if _, rejected := result.Rejected[string(node.Name)]; !rejected {
			nodes[string(node.Name)] = true
		}
	}
	return nodes
}

func best(scores map[string]int64) map[string]bool {
	top, nodes := slices.Max(slices.Collect(maps.Values(scores))), map[string]bool{}
	for node, score := range scores {
		if score == top {
			nodes[node] = true
		}
	}
	return nodes
}

func (f *fate) compare(id podID, before, after map[string]bool) {
	if f.scored {
		return
	}
	f.from, f.to, f.tied = "", "", false
	if len(before) == 0 || len(after) == 0 || maps.Equal(before, after) {
		return
	}
	for node := range before {
		f.tied = f.tied || after[node]
	}
	if !f.tied {
		f.from, f.to = pick(id, before), pick(id, after)
	}
}

// pick spreads pods over equal nodes as kube-scheduler does, but alike in every run.
func pick(id podID, nodes map[string]bool) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(id.String()))
	return slices.Sorted(maps.Keys(nodes))[int(hash.Sum32()>>1)%len(nodes)]
}

func (t *tally) fateOf(id podID) *fate {
	f := cmp.Or(t.recent[id], t.older[id], &fate{})
	delete(t.older, id)
	if t.recent[id] == nil && len(t.recent) == openPods {
		t.settle(t.older)
		t.older, t.recent = t.recent, map[podID]*fate{}
	}
	t.recent[id] = f
	return f
}

func (t *tally) settle(fates map[podID]*fate) {
	for _, f := range fates {
		switch t.Pods++; {
		case f.passedRecorded && !f.passedReplayed:
			t.Refused++
		case f.passedReplayed && !f.passedRecorded:
			t.Admitted++
		case f.tied:
			t.Tied++
		case f.from != f.to:
			t.Moved++
			t.shiftOf(f.from).Recorded++
			t.shiftOf(f.to).Replayed++
		}
	}
}

func (t *tally) shiftOf(node string) *nodeShift {
	if t.shifts[node] == nil && len(t.shifts) >= countedNodes {
		node = otherNodes
	}
	if t.shifts[node] == nil {
		t.shifts[node] = &nodeShift{Node: node}
	}
	return t.shifts[node]
}

// total ends the tally.
func (t *tally) total() outcomes {
	t.settle(t.older)
	t.settle(t.recent)
	t.Spread = make([]nodeShift, 0, len(t.shifts))
	for _, shift := range t.shifts {
		t.Spread = append(t.Spread, *shift)
	}
	slices.SortFunc(t.Spread, func(a, b nodeShift) int { return cmp.Or(b.change()-a.change(), cmp.Compare(a.Node, b.Node)) })
	return t.outcomes
}
