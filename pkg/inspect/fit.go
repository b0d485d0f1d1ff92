package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A FitReport says how many more pods of one kind the cluster has room for.
type FitReport struct {
	// Of says what kind of pod was counted.
	Of   string `json:"of"`
	Fits int    `json:"fits"`
	// FitsAtMost is more than Fits if kube-scheduler can get more in by the order in which it picks nodes.
	FitsAtMost int `json:"fitsAtMost"`
	// Uncounted is set if berth cannot tell. Fits is then 0, and Limit says why.
	Uncounted bool `json:"uncounted,omitempty"`
	// Limit is what runs out first on the most nodes that take any. If none does, it is what rules out the most.
	Limit string    `json:"limit"`
	Nodes []nodeFit `json:"nodes"`
	// Unmet is the demand of the pods that are pending already, and what a new node would do for one more.
	Unmet      *unmet    `json:"unmet,omitempty"`
	Problems   []problem `json:"problems,omitempty"`
	NotChecked []string  `json:"notChecked"`

	steps []string
	all   bool
}

type nodeFit struct {
	Node string `json:"node"`
	Fits int    `json:"fits"`
	// Limit is what keeps one more pod off the node.
	Limit string `json:"limit"`
}

// FitClaims counts pods that have a new claim of each size and ask for nothing else. An empty class is the default one.
// all keeps Print from shortening long lists.
func (c *Cluster) FitClaims(sizes []uint64, class string, all bool) (*FitReport, error) {
	var className *string
	if class != "" {
		found, err := find[*object.StorageClass](c, class)
		if err != nil {
			return nil, err
		}
		className = &found.Name
	}
	if class = c.Engine.DiskOf(&object.ClaimSpec{Class: className}).StorageClass; class == "" {
		return nil, errors.New("there is no default StorageClass, so name one with --storage-class")
	}
	pod, names := &object.Pod{Key: object.Key{Namespace: c.Namespace()}}, make([]string, len(sizes))
	for i, size := range sizes {
		names[i] = placement.FormatSize(size)
		pod.Volumes = append(pod.Volumes, object.PodVolume{Name: strconv.Itoa(i + 1), Template: &object.ClaimSpec{Class: &class, Size: size}})
	}
	s := c.snapshot()
	return s.fit(s.imagine(pod), pod.Key, fmt.Sprintf("with %s of StorageClass %s", text.Some(names), class), all)
}

// FitLike counts further replicas of statefulset/NAME, or copies of pod/NAME that have new claims of their own.
func (c *Cluster) FitLike(name string, all bool) (*FitReport, error) {
	s := c.snapshot()
	if _, isSet := cutKind(object.KindStatefulSet, name); isSet {
		set, err := find[*object.StatefulSet](c, name)
		if err != nil {
			return nil, err
		}
		if set.Pod.NodeName != "" {
			return nil, fmt.Errorf("the template of StatefulSet %s has a nodeName, so no scheduler places its pods", set)
		}
		pod := s.imagine(set.Pod)
		pod.Volumes = append(pod.Volumes, set.Claims...)
		report, err := s.fit(pod, set.Key, "of StatefulSet "+set.String(), all)
		if err == nil {
			report.NotChecked = append(report.NotChecked, s.leftovers(set)...)
		}
		return report, err
	}
	if _, isPod := cutKind(object.KindPod, name); !isPod {
		return nil, fmt.Errorf("%q: write statefulset/NAME or pod/NAME, or pvc/NAME with --size", name)
	}
	model, err := find[*object.Pod](c, name)
	if err != nil {
		return nil, err
	}
	var claims []*object.Claim
	for _, volume := range model.Volumes {
		if claim := s.known.Claims[model.ClaimOf(volume)]; claim != nil {
			claims = append(claims, claim)
		}
	}
	return s.fit(s.imagine(model, claims...), model.Key, "like "+model.String(), all)
}

// leftovers names the claims that the next replica would take up in place of new ones.
func (s *snapshot) leftovers(set *object.StatefulSet) (notes []string) {
	for _, template := range set.Claims {
		key := object.Key{Namespace: set.Namespace, Name: fmt.Sprintf("%s-%s-%d", template.Name, set.Name, set.FirstOrdinal+set.Replicas)}
		if s.known.Claims[key] != nil {
			notes = append(notes, "claim "+key.String()+" and any after it, which new replicas would use again in place of new claims")
		}
	}
	return notes
}

func (s *snapshot) fit(pod *object.Pod, key object.Key, of string, all bool) (*FitReport, error) {
	s.observe(nil)
	t, err := s.try(pod, key)
	if err != nil {
		return nil, err
	}
	for _, volume := range pod.Volumes {
		if claim := s.known.Claims[pod.ClaimOf(volume)]; claim != nil && claim.Volume == "" {
			t.skip("that all replicas share claim " + claim.String() + ", which has no volume yet")
		}
	}
	t.skip("ResourceQuotas, and what admission would add to a new pod")
	for _, doubt := range t.doubts {
		t.skip(doubt)
	}
	uncounted := len(t.problems) == 0 && len(t.uncounted) > 0
	if uncounted {
		t.problems = t.uncounted
	}
	report := &FitReport{Uncounted: uncounted, Of: of, Nodes: []nodeFit{}, Problems: t.problems, NotChecked: t.unchecked, all: all}
	if len(t.problems) > 0 {
		for i := range t.problems {
			t.problems[i].lost = nil // No data is worth a count.
		}
		report.Limit, report.steps = t.problems[0].Cause, t.stepsOf(t.problems)
		return report, nil
	}
	// Only the extender knows which new nodes are reserved for the pods that wait.
	reserved := map[int]*engine.Rejection{}
	for i, verdict := range t.ask().Nodes {
		if verdict.Rejection != nil && verdict.Rejection.Reason == placement.Promised {
			reserved[s.nodes[i].ID] = verdict.Rejection
		}
	}
	count := s.view.Count(t.demand, slices.DeleteFunc(t.suitable(), func(id int) bool { return reserved[id] != nil }))
	var verdicts []nodeVerdict
	for _, node := range s.nodes {
		fits, causes := count.ByNode[node.ID], t.judge(node)
		if fits >= whatif.Unlimited && len(t.demand.Needs) == 0 {
			return nil, fmt.Errorf("nothing limits such pods on node %s: they need no disk that berth counts, and it has no status.allocatable", node.Name)
		}
		if len(causes) == 0 {
			causes = withRejection(nil, reserved[node.ID])
		}
		verdicts = append(verdicts, nodeVerdict{Node: node.Name, Causes: slices.Clone(causes)})
		report.Fits, report.Nodes = report.Fits+fits, append(report.Nodes, nodeFit{node.Name, fits, limitOf(causes, fits)})
	}
	report.FitsAtMost = count.Most
	if t.mayPreempt(verdicts) {
		report.NotChecked = append(report.NotChecked, preemptionUnchecked)
	}
	if count.OneOrder {
		report.NotChecked = append(report.NotChecked, "other orders in which kube-scheduler could pick the nodes, which may give another number")
	}
	if limits := report.limits(report.Fits > 0); len(limits) > 0 {
		report.Limit = limits[0][0].Limit
	}
	report.Unmet = s.unmetFor(pod, true)
	return report, nil
}

// limitOf names what keeps one more pod off a node. Of several causes, it prefers one that more room would not remove.
func limitOf(causes []cause, fits int) string {
	if fits == 0 && !onlyRules(causes, ruleDisk, ruleKept) {
		return reasonOf(slices.DeleteFunc(causes, func(c cause) bool { return c.rejection != nil }))
	}
	for _, rule := range []filters.Rule{filters.AntiAffinity, filters.Spread, filters.HostPort, ruleDisk, ruleKept, filters.Resource} {
		i := slices.IndexFunc(causes, func(c cause) bool { return c.Rule == rule })
		switch {
		case i < 0:
		case rule == filters.AntiAffinity:
			return "pod anti-affinity on " + causes[i].subject
		case rule == ruleDisk && causes[i].rejection.Reason == placement.Headroom:
			return "the headroom of " + causes[i].rejection.Class
		case rule == ruleDisk:
			return "free space of " + cmp.Or(causes[i].rejection.Class, "the claims' source")
		case rule == ruleKept:
			return "CPU or memory, counting the room for runners' jobs"
		case rule == filters.Resource:
			return "allocatable " + whatif.ResourceName(causes[i].subject)
		default:
			return causes[i].Reason
		}
	}
	return reasonOf(causes)
}

// limits groups the nodes that take some pods, or else those that take none, by their limit. The largest group is first.
func (r *FitReport) limits(taking bool) [][]nodeFit {
	groups := map[string][]nodeFit{}
	for _, node := range r.Nodes {
		if node.Fits > 0 == taking {
			groups[node.Limit] = append(groups[node.Limit], node)
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b []nodeFit) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a[0].Limit, b[0].Limit))
	})
}

// OK is true for any count, even 0. It is false if such a pod could not start however much room there were, or if there is no count.
func (r *FitReport) OK() bool { return len(r.Problems) == 0 }

// Print writes the report for people.
func (r *FitReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	taking := slices.Concat(r.limits(true)...)
	count := text.Count(r.FitsAtMost, "more pod")
	if r.Fits < r.FitsAtMost {
		count = strconv.Itoa(r.Fits) + " to " + count
	}
	if r.Uncounted {
		p.Line(0, text.Bold, fmt.Sprintf("berth cannot count the pods %s: %s.", r.Of, strings.Replace(r.Limit, "berth", "it", 1)))
		printSteps(p, r.steps)
		return p.Err()
	}
	if r.Fits == 0 {
		p.Line(0, text.Bold, fmt.Sprintf("There is no room for another pod %s: %s.", r.Of, cmp.Or(r.Limit, "the cluster has no nodes")))
	} else {
		p.Line(0, text.Bold, fmt.Sprintf("There is room for %s %s, on %s.", count, r.Of, text.Count(len(taking), "node")))
		p.Line(0, text.Plain, "What runs out first: "+r.Limit+".")
	}
	if r.Fits < r.FitsAtMost {
		p.Line(0, text.Plain, "The number depends on which nodes kube-scheduler picks first. This is the worst case:")
	}
	slices.SortFunc(taking, func(a, b nodeFit) int { return cmp.Or(cmp.Compare(b.Fits, a.Fits), cmp.Compare(a.Node, b.Node)) })
	var rows [][]string
	for _, node := range taking {
		rows = append(rows, []string{node.Node, strconv.Itoa(node.Fits), node.Limit})
	}
	printShortened(p, []string{"NODE", "PODS>", "LIMITED BY"}, rows, r.all)
	for _, group := range r.limits(false) {
		names := make([]string, len(group))
		for i, node := range group {
			names[i] = node.Node
		}
		p.Line(0, text.Faint, fmt.Sprintf("None on %s: %s", text.Some(names), group[0].Limit))
	}
	r.Unmet.print(p)
	printUnchecked(p, r.NotChecked)
	printSteps(p, r.steps)
	return p.Err()
}
