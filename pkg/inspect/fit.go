package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A FitReport says how many more pods of one kind the cluster has room for.
type FitReport struct {
	// Of says what kind of pod was counted.
	Of   string `json:"of"`
	Fits int    `json:"fits"`
	// Limit is what runs out first on the most nodes that take any. If none does, it is what rules out the most.
	Limit string    `json:"limit"`
	Nodes []nodeFit `json:"nodes"`
	// Unmet is the demand of the pods that are pending already, and what a new node would do for one more.
	Unmet      *unmet    `json:"unmet,omitempty"`
	Problems   []problem `json:"problems,omitempty"`
	NotChecked []string  `json:"notChecked"`

	all bool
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
	return c.site().fit(imagine(pod), pod.Key, fmt.Sprintf("with %s of StorageClass %s", text.Some(names), class), all)
}

// FitLike counts further replicas of statefulset/NAME, or copies of pod/NAME that have new claims of their own.
func (c *Cluster) FitLike(name string, all bool) (*FitReport, error) {
	s := c.site()
	if _, isSet := cutKind(object.KindStatefulSet, name); isSet {
		set, err := find[*object.StatefulSet](c, name)
		if err != nil {
			return nil, err
		}
		pod := imagine(set.Pod)
		pod.Volumes = append(pod.Volumes, set.Claims...)
		report, err := s.fit(pod, set.Key, "of StatefulSet "+set.String(), all)
		if err == nil {
			report.NotChecked = append(report.NotChecked, s.leftovers(set)...)
		}
		return report, err
	}
	if _, isPod := cutKind(object.KindPod, name); !isPod {
		return nil, fmt.Errorf("%q: write statefulset/NAME or pod/NAME", name)
	}
	model, err := find[*object.Pod](c, name)
	if err != nil {
		return nil, err
	}
	pod := imagine(model)
	for i, volume := range model.Volumes {
		if claim := s.claims[model.ClaimOf(volume)]; claim != nil && volume.Template == nil {
			spec := claim.ClaimSpec
			spec.Volume = ""
			pod.Volumes[i] = object.PodVolume{Name: volume.Claim, Template: &spec}
		}
	}
	return s.fit(pod, model.Key, "like "+model.String(), all)
}

// leftovers names the claims that the next replica would take up in place of new ones.
func (s *site) leftovers(set *object.StatefulSet) (notes []string) {
	for _, template := range set.Claims {
		key := object.Key{Namespace: set.Namespace, Name: fmt.Sprintf("%s-%s-%d", template.Name, set.Name, set.FirstOrdinal+set.Replicas)}
		if s.claims[key] != nil {
			notes = append(notes, "claim "+key.String()+" and any after it, which new replicas would use again in place of new claims")
		}
	}
	return notes
}

func (s *site) fit(pod *object.Pod, key object.Key, of string, all bool) (*FitReport, error) {
	s.occupy(pod.Priority, func(*object.Pod) bool { return true })
	t, err := s.try(pod, key)
	if err != nil {
		return nil, err
	}
	if err := t.listUntraced(s.Engine.Explain(pod)); err != nil {
		return nil, err
	}
	t.skip("ResourceQuotas, and what admission would add to a new pod")
	report := &FitReport{Of: of, Nodes: []nodeFit{}, Problems: t.problems, NotChecked: t.unchecked, all: all}
	if len(t.problems) > 0 {
		report.Limit = t.problems[0].Cause
		return report, nil
	}
	names := make([]string, len(s.nodes))
	for i, node := range s.nodes {
		names[i] = node.Name
	}
	disks, claimed := s.Engine.Count(pod, names), map[object.Label]bool{}
	for _, node := range s.nodes {
		fit := t.countOn(node, disks[node.Name], claimed)
		if fit.Fits == math.MaxInt {
			return nil, fmt.Errorf("nothing limits such pods on node %s: they need no disk that berth counts, and it has no status.allocatable", node.Name)
		}
		report.Fits, report.Nodes = report.Fits+fit.Fits, append(report.Nodes, fit)
	}
	if limits := report.limits(report.Fits > 0); len(limits) > 0 {
		report.Limit = limits[0][0].Limit
	}
	pod.Backlog = nil // What was said of the original is not about its copy.
	report.Unmet = s.unmetFor(pod, true)
	return report, nil
}

// countOn fills one node. claimed has the topology domains that copies which keep apart have taken.
func (t *trial) countOn(node *object.Node, disk engine.Count, claimed map[object.Label]bool) nodeFit {
	fit := nodeFit{Node: node.Name, Fits: disk.Pods, Limit: "free space of " + cmp.Or(disk.Class, "the claims' source")}
	if disk.Kept {
		fit.Limit = "CPU or memory, counting the room for runners' jobs"
	}
	if causes := t.check(node); len(causes) > 0 {
		if fit.Fits = 0; disk.Pods > 0 || slices.ContainsFunc(causes, func(c cause) bool { return c.Rule != ruleCapacity }) {
			fit.Limit = reasonOf(causes)
		}
		return fit
	}
	if copies, scarce := t.newcomer.Copies(node); copies < fit.Fits {
		fit.Fits, fit.Limit = copies, "allocatable "+resourceName(scarce)
	}
	var domains []object.Label
	for _, key := range t.newcomer.Apart {
		if value, has := node.Labels[key]; has {
			domain, room := object.Label{Key: key, Value: value}, 1
			if domains = append(domains, domain); claimed[domain] {
				room = 0
			}
			if room <= fit.Fits { // At a tie, more disk would not help.
				fit.Fits, fit.Limit = room, "pod anti-affinity on "+key
			}
		}
	}
	t.takeVolumes(node, &fit)
	for _, domain := range domains {
		claimed[domain] = claimed[domain] || fit.Fits > 0
	}
	return fit
}

// takeVolumes uses up the node's Available volumes, and stops the count if no more can be made there.
func (t *trial) takeVolumes(node *object.Node, fit *nodeFit) {
	for placed := range fit.Fits {
		matched := t.match(node)
		for i, volume := range matched {
			if c, fails := t.wants[i].provision(node); fails && volume == nil {
				fit.Fits, fit.Limit = placed, c.Reason
				return
			}
		}
		if matched = slices.DeleteFunc(matched, func(v *object.Volume) bool { return v == nil }); len(matched) == 0 {
			return
		}
		for _, volume := range matched {
			t.taken[volume] = true
		}
	}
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

// OK is true for any count, even 0. It is false if such a pod could not start however much room there were.
func (r *FitReport) OK() bool { return len(r.Problems) == 0 }

// Print writes the report for people.
func (r *FitReport) Print(w io.Writer) error {
	p := text.NewPrinter(w)
	taking := slices.Concat(r.limits(true)...)
	if r.Fits == 0 {
		p.Line(0, text.Bold, fmt.Sprintf("There is no room for another pod %s: %s.", r.Of, cmp.Or(r.Limit, "the cluster has no nodes")))
	} else {
		p.Line(0, text.Bold, fmt.Sprintf("There is room for %s %s, on %s.", text.Count(r.Fits, "more pod"), r.Of, text.Count(len(taking), "node")))
		p.Line(0, text.Plain, "What runs out first: "+r.Limit+".")
	}
	slices.SortFunc(taking, func(a, b nodeFit) int { return cmp.Or(cmp.Compare(b.Fits, a.Fits), cmp.Compare(a.Node, b.Node)) })
	var rows [][]string
	for _, node := range taking {
		rows = append(rows, []string{node.Node, strconv.Itoa(node.Fits), node.Limit})
	}
	if hidden := len(rows) - shownNodes; hidden > 1 && !r.all {
		rows = append(rows[:shownNodes], []string{fmt.Sprintf("(%d more: --all)", hidden)})
	}
	if len(rows) > 0 {
		p.Table(2, []string{"NODE", "PODS>", "LIMITED BY"}, rows)
	}
	for _, group := range r.limits(false) {
		names := make([]string, len(group))
		for i, node := range group {
			names[i] = node.Node
		}
		p.Line(0, text.Faint, fmt.Sprintf("None on %s: %s", text.Some(names), group[0].Limit))
	}
	r.Unmet.print(p)
	printUnchecked(p, r.NotChecked)
	printSteps(p, stepsOf(r.Problems))
	return p.Err()
}
