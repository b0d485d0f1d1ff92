package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/lists"
	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// mostJudged bounds the Pending pods that an audit tries on every node.
const mostJudged = 200

// An AuditReport says what berth would change in a cluster.
type AuditReport struct {
	// Verdict is the answer in one sentence. Helps is set if berth would prevent or mend something that was found.
	Verdict string       `json:"verdict"`
	Helps   bool         `json:"helps"`
	Classes []localClass `json:"localClasses"`
	// Wedged has the pods whose node has some of their volumes, and no room for the rest.
	Wedged       []finding `json:"wedgedPods"`
	OverPromised []finding `json:"overPromisedNodes"`
	LackDisk     []finding `json:"podsThatLackOnlyDisk"`
	Scattered    []finding `json:"scatteredClasses"`
	// JobsAway is those of the Jobs that are on another node than their runners.
	Jobs       int       `json:"jobs"`
	JobsAway   []finding `json:"jobsAwayFromRunners"`
	NotChecked []string  `json:"notChecked"`
	// Values is YAML for the chart. It is empty if there is nothing for berth to do.
	Values string `json:"values"`

	all bool
}

type finding struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

type audit struct {
	*snapshot
	report *AuditReport
	rooms  []engine.Room
	// overrun has the StorageClasses in which a pod is wedged, which suggests that their volumes reserve their size.
	overrun map[string]bool
	// atRisk counts the Pending pods that Kubernetes alone may wedge.
	atRisk int
}

// Audit only reads. all keeps Print from shortening long lists.
func (c *Cluster) Audit(all bool) *AuditReport {
	r := &AuditReport{
		Classes: []localClass{}, Wedged: []finding{}, OverPromised: []finding{}, LackDisk: []finding{}, Scattered: []finding{}, JobsAway: []finding{},
		NotChecked: []string{}, all: all,
	}
	a := &audit{snapshot: c.snapshot(), report: r, rooms: c.Engine.Rooms(), overrun: map[string]bool{}}
	if a.has("which drivers are local", object.KindStorageClass, object.KindNode) {
		a.findClasses()
		a.has("whether unknown drivers are local", object.KindDriver, object.KindCapacity)
	}
	if len(r.Classes) > 0 && a.has("the disks", object.KindClaim, object.KindVolume) {
		a.findOverPromised()
		a.findScattered()
		if a.has("Pending pods", object.KindPod) {
			a.findPending()
		}
	}
	if a.has("CI jobs", object.KindPod) {
		a.findJobsAway()
	}
	for _, findings := range [][]finding{r.Wedged, r.OverPromised, r.LackDisk, r.Scattered, r.JobsAway} {
		slices.SortFunc(findings, func(a, b finding) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Detail, b.Detail)) })
	}
	a.conclude()
	return r
}

// has notes what cannot be checked for lack of a kind. A dump that has none of a kind is taken at its word, unless some other object refers to one.
func (a *audit) has(what string, kinds ...object.Kind) bool {
	missing := slices.DeleteFunc(kinds, func(kind object.Kind) bool {
		return !a.lacks(kind) || a.Connection == nil && kind != object.KindPod && kind != object.KindStorageClass && a.require(kind) == nil
	})
	if len(missing) > 0 {
		a.skip(a.unread(what, missing...))
	}
	return len(missing) == 0
}

func (a *audit) skip(what string) { lists.Include(&a.report.NotChecked, what) }

func (a *audit) findOverPromised() {
	unmade := map[[2]string]uint64{}
	for _, claim := range a.known.Claims {
		if claim.Volume != "" || claim.SelectedNode == "" || claim.Deleting || claim.Populated {
			continue
		}
		disk := a.Engine.DiskOf(&claim.ClaimSpec)
		if class, _ := a.view.ClassOf(disk.StorageClass); disk.Counted && !class.Several {
			place := [2]string{class.Pool.Name, claim.SelectedNode}
			unmade[place] = placement.Add(unmade[place], disk.Bytes)
		}
	}
	for _, room := range a.rooms {
		if bytes := unmade[[2]string{room.Class, room.Node}]; room.Figure.State == placement.Known && bytes > room.Figure.Bytes {
			a.report.OverPromised = append(a.report.OverPromised, finding{room.Node, fmt.Sprintf("claims that were sent there still need %s of %s, and %s is free",
				placement.FormatSize(bytes), room.Class, placement.FormatSize(room.Figure.Bytes))})
		}
	}
}

// findScattered looks for a class with most of its room on nodes that cannot take a claim of the median size.
func (a *audit) findScattered() {
	sizes := map[string][]uint64{}
	for _, claim := range a.known.Claims {
		name := a.view.Catalog.ClassNameOf(&claim.ClaimSpec)
		sizes[name] = append(sizes[name], claim.Size)
	}
	for _, class := range a.report.Classes {
		claims := sizes[class.Name]
		if len(claims) == 0 {
			continue
		}
		slices.Sort(claims)
		usual := &object.ClaimSpec{Class: &class.Name, Size: claims[len(claims)/2]}
		d := a.view.Demand(a.imagine(&object.Pod{Volumes: []object.PodVolume{{Name: "usual", Template: usual}}}))
		if len(d.Needs) != 1 {
			continue
		}
		var all, scattered uint64
		for _, node := range a.nodes {
			room := a.view.Room(d, d.Needs[0], &whatif.Node{ID: node.ID}).Bytes
			if all = placement.Add(all, room); a.view.Check(d, &whatif.Node{ID: node.ID}, whatif.WithHolds).Reason == placement.OutOfSpace {
				scattered = placement.Add(scattered, room)
			}
		}
		if scattered >= d.Needs[0].Bytes && scattered > all/2 {
			a.report.Scattered = append(a.report.Scattered, finding{class.Name, fmt.Sprintf("%s of its %s of room is in pieces too small for the usual claim of %s",
				placement.FormatSize(scattered), placement.FormatSize(all), placement.FormatSize(usual.Size))})
		}
	}
}

func (a *audit) findPending() {
	var others []*object.Pod
	for _, pod := range a.pods {
		waits := pod.NodeName == "" && len(pod.Volumes) > 0 && !pod.Finished && !pod.Details().Deleting && len(waitingOf(pod).Gates) == 0
		if waits && !a.noteWedged(pod) && a.nodeOf(pod) == "" {
			others = append(others, pod)
		}
	}
	slices.SortFunc(others, func(a, b *object.Pod) int { return cmp.Compare(a.String(), b.String()) })
	if len(others) > mostJudged {
		a.skip(fmt.Sprintf("%s with claims, beyond the first %d", text.Count(len(others)-mostJudged, "Pending pod"), mostJudged))
		others = others[:mostJudged]
	}
	if len(others) > 0 {
		a.observe(nil)
	}
	for _, pod := range others {
		if t, err := a.try(pod, pod.Key); err != nil {
			a.skip("some Pending pods, for which berth explain names what is missing")
		} else if fault, lacks := t.lacksOnlyDisk(); lacks {
			a.report.LackDisk = append(a.report.LackDisk, finding{pod.String(), fault.Message(t.demand)})
			if t.fitsClaimByClaim() {
				a.atRisk++
			}
		}
	}
}

// noteWedged goes by the published free space alone: other claims that are sent to the node may yet be taken back.
func (a *audit) noteWedged(pod *object.Pod) bool {
	var home string
	var made *object.Claim
	for _, source := range pod.Volumes {
		claim := a.known.Claims[pod.ClaimOf(source)]
		if volume := a.view.VolumeOf(claim); volume != nil && a.view.Nodes.HomeOf(volume) != "" {
			home, made = a.view.Nodes.HomeOf(volume), claim
		}
	}
	node := a.node(home)
	if node == nil {
		return false
	}
	for _, need := range a.view.DiskDemand(pod).Needs {
		over := a.view.Overrun(need, node.ID, func(c *whatif.Claim) bool { return !c.HasOffers() })
		if over != nil && over.Doubt == whatif.NoDoubt {
			a.report.Wedged = append(a.report.Wedged, finding{pod.String(), fmt.Sprintf("claim %s has its volume on %s, where the rest needs %s of %s, and %s is free",
				made.Name, home, placement.FormatSize(over.Bytes), need.Class, placement.FormatSize(over.Free))})
			for _, claim := range need.Claims {
				a.overrun[claim.StorageClass] = true
			}
			return true
		}
	}
	return false
}

// lacksOnlyDisk reports whether the pod fits nowhere, though some node has all but the disk for it.
func (t *trial) lacksOnlyDisk() (fault whatif.Fault, lacks bool) {
	if len(t.problems) > 0 || len(t.demand.Needs) == 0 {
		return fault, false
	}
	suitable := t.suitable()
	for _, id := range suitable {
		found := t.view.Check(t.demand, &whatif.Node{ID: id}, whatif.WithHolds)
		switch {
		case found.Reason == placement.Fits && t.view.Fits(t.demand, id):
			return fault, false
		case found.Class != "" && fault.Bytes == 0 && onlyRules(t.judge(t.view.Nodes.At(id)), diskRules...):
			fault, lacks = found, true
		}
	}
	for range t.view.Doubts(t.demand) {
		if slices.ContainsFunc(suitable, func(id int) bool { return t.view.Fits(t.demand, id) }) {
			return fault, false // It passes as a last resort.
		}
	}
	return fault, lacks
}

// fitsClaimByClaim reports whether some node has the published free space for each of a pod's claims alone, but not for their sum.
func (t *trial) fitsClaimByClaim() bool {
	return slices.ContainsFunc(t.suitable(), func(id int) bool {
		overruns := false
		for _, need := range t.demand.Needs {
			free := t.view.Published(need, id)
			if slices.ContainsFunc(need.Claims, func(c *whatif.Claim) bool { return c.Bytes > free }) {
				return false
			}
			overruns = overruns || need.Bytes > free
		}
		return overruns && t.view.HasResources(t.demand, id)
	})
}

func (a *audit) findJobsAway() {
	for _, job := range a.pods {
		if job.Runner == "" || job.NodeName == "" || job.Finished || job.SameNode == "off" {
			continue
		}
		if runner := a.pods[object.Key{Namespace: job.Namespace, Name: job.Runner}]; runner != nil && runner.NodeName != "" {
			if a.report.Jobs++; runner.NodeName != job.NodeName {
				a.report.JobsAway = append(a.report.JobsAway, finding{job.String(), "it is on " + job.NodeName + ", and its runner on " + runner.NodeName})
			}
		}
	}
}
