package inspect

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A localClass is a StorageClass whose volumes lie on their pods' nodes.
type localClass struct {
	Name        string `json:"name"`
	Provisioner string `json:"provisioner"`
	// Support is what berth can do for it, as it is set now.
	Support support `json:"support"`
}

type support string

const (
	counted      support = "counted"
	steered      support = "steered"
	needsSizes   support = "needs-disk-sizes"
	needsLegacy  support = "needs-use-legacy"
	severalDisks support = "several-disks"
	needsWaiting support = "needs-wait-for-first-consumer"
	unpublished  support = "nothing-published"
	notChecked   support = "not-checked"
	leftToOthers support = "left-to-kubernetes"
)

var supportWords = map[support]string{
	counted:      "prevents over-commits",
	steered:      "steers only: an unknown driver",
	needsSizes:   "nothing until disk-sizes is set",
	needsLegacy:  "nothing until useLegacy is set",
	severalDisks: "steers only: a node may have several disks",
	needsWaiting: "nothing until it is WaitForFirstConsumer",
	unpublished:  "nothing until a node publishes its disk",
	notChecked:   "not checked",
	leftToOthers: "leaves it to Kubernetes",
}

func (a *audit) findClasses() {
	for _, class := range a.known.Classes {
		traits, found := drivers.Of(class, a.policy), localClass{class.Name, class.Provisioner, needsSizes}
		counting, _ := a.view.ClassOf(class.Name)
		published := slices.ContainsFunc(a.rooms, func(room engine.Room) bool { return room.Class == counting.Pool.Name })
		switch isCounted := counting.Factor > 0; {
		case placement.Domain(class.Provisioner) == placement.LegacyDomain && !a.policy.Legacy:
			found.Support = needsLegacy
			a.skip("TopoLVM's classes with the legacy names: run this again with USE_LEGACY=true")
		case traits.Driver == "" && !a.view.IsLocal(class) && !a.view.Nodes.IsLocal(class.Name):
			continue
		case class.Provisioner == whatif.NoProvisioner, traits.Replicated:
			found.Support = leftToOthers
		case !class.WaitForFirstConsumer:
			found.Support = needsWaiting
		case !isCounted && traits.Factor > 0 && a.Lack(object.KindDriver, object.KindCapacity) != "":
			found.Support = notChecked
			a.skip("the disks of StorageClass " + class.Name + ", as " + a.Lack(object.KindDriver, object.KindCapacity))
		case isCounted && !published, !isCounted && traits.Factor > 0 && a.known.TracksCapacity(class):
			found.Support = unpublished
			a.skip("the disks of StorageClass " + class.Name + ", for which no node publishes free space")
		case isCounted && traits.Guessed:
			found.Support = steered
		case isCounted && traits.Several:
			found.Support = severalDisks
		case isCounted:
			found.Support = counted
		default:
			a.skip("the disks of StorageClass " + class.Name + ", whose size is not known: run this again with --disk-sizes " + class.Name + ":SIZE")
		}
		a.report.Classes = append(a.report.Classes, found)
	}
	slices.SortFunc(a.report.Classes, func(a, b localClass) int { return cmp.Compare(a.Name, b.Name) })
}

func (a *audit) conclude() {
	r := a.report
	var seen []string
	for _, kind := range []struct {
		found      []finding
		noun, rest string
	}{{r.Wedged, "wedged pod", ""}, {r.OverPromised, "over-promised disk", ""}, {r.JobsAway, "job", " away from the runner"}} {
		if len(kind.found) > 0 {
			seen = append(seen, text.Count(len(kind.found), kind.noun)+kind.rest)
		}
	}
	r.Helps = !r.OK() || a.atRisk > 0
	switch hasUse := r.Jobs > 0 || slices.ContainsFunc(r.Classes, func(c localClass) bool { return c.Support != leftToOthers }); {
	case !r.OK():
		r.Verdict, r.Values = "berth is made to prevent what this cluster has now: "+strings.Join(seen, ", ")+".", a.values()
	case r.Helps:
		r.Verdict, r.Values = "berth would keep "+text.Count(a.atRisk, "Pending pod")+" from being wedged, whose claims fit a node one by one but not together.", a.values()
	case hasUse:
		r.Verdict, r.Values = "berth could be used here, but what was checked shows nothing that it would have prevented.", a.values()
	case len(r.NotChecked) > 0:
		r.Verdict = "There is no telling whether berth would help here, as some things could not be checked."
	default:
		r.Verdict = "berth would not help here: no StorageClass has local disks that it could count, and no CI job is running."
	}
}

// chartValues has the settings that bear on an audit's findings.
type chartValues struct {
	SameNode bool `json:"sameNode"`
	Legacy   bool `json:"useLegacy,omitempty"`
	Settings struct {
		Drivers      map[string]string            `json:"drivers,omitempty"`
		DiskSizes    map[string]string            `json:"disk-sizes,omitempty"`
		Pools        map[string]string            `json:"pools,omitempty"`
		Headroom     map[string]string            `json:"headroom,omitempty"`
		SizeMinimums map[string]uint64            `json:"size-minimums,omitempty"`
		SizeSteps    map[string]uint64            `json:"size-steps,omitempty"`
		SizeFactors  map[string]float64           `json:"size-factors,omitempty"`
		DefaultClass string                       `json:"default-device-class,omitempty"`
		Scorings     map[string]placement.Scoring `json:"scorings,omitempty"`
	} `json:"settings"`
}

// values has a comment for whatever only the operator can know.
func (a *audit) values() string {
	p, v := a.policy, chartValues{SameNode: a.policy.SameNode || len(a.report.JobsAway) > 0, Legacy: a.policy.Legacy}
	s := &v.Settings
	s.DiskSizes, s.Pools, s.Headroom, s.DefaultClass = p.DiskSizes, p.Pools, p.Headroom, p.DefaultDeviceClass
	s.SizeMinimums, s.SizeSteps, s.SizeFactors = p.SizeMinimums, p.SizeSteps, p.SizeFactors
	s.Drivers, s.Scorings = map[string]string{}, map[string]placement.Scoring{}
	maps.Copy(s.Drivers, p.Drivers)
	maps.Copy(s.Scorings, p.Scorings)
	var comments strings.Builder
	for _, class := range a.report.Classes {
		comment := func(format string) { fmt.Fprintf(&comments, "# "+format+"\n", class.Name) }
		switch class.Support {
		case steered:
			if a.overrun[class.Name] {
				s.Drivers[class.Name] = strings.TrimSpace("reserves " + p.Drivers[class.Name])
				comment("A wedged pod suggests that volumes of %q reserve their size. If they are thin, take that out.")
			} else {
				comment("If its volumes reserve their size, add under settings: drivers: {%q: reserves}")
			}
		case severalDisks:
			comment("If each node has one disk for it, add under settings: drivers: {%q: one-disk}")
		case needsSizes:
			comment("Give each node's disk under settings, for example: disk-sizes: {%q: 100Gi}")
		case needsWaiting:
			comment("Create StorageClass %q again with volumeBindingMode: WaitForFirstConsumer.")
		case needsLegacy:
			v.Legacy = true
		default:
		}
	}
	for _, class := range a.report.Scattered {
		s.Scorings[class.Name] = placement.Binpack
	}
	if len(a.report.LackDisk) > 0 {
		comments.WriteString("# To have nodes added for pods that lack disk, set autoscaler.name.\n")
	}
	values, _ := yaml.Marshal(v) // These types always marshal.
	return string(values) + comments.String()
}

// OK is false if the cluster has a fault that berth is made to prevent.
func (r *AuditReport) OK() bool { return len(r.Wedged)+len(r.OverPromised)+len(r.JobsAway) == 0 }

// Print writes the report for people.
func (r *AuditReport) Print(w io.Writer) error {
	const most = 10
	p := text.NewPrinter(w)
	var rows [][]string
	for _, class := range r.Classes {
		rows = append(rows, []string{class.Name, class.Provisioner, supportWords[class.Support]})
	}
	if len(rows) > 0 {
		p.Table(0, []string{"LOCAL CLASS", "DRIVER", "BERTH"}, rows)
		p.Blank()
	}
	for _, section := range []struct {
		title string
		found []finding
	}{
		{"Pods that are wedged, with only some of their volumes made. berth would not free these; berth explain says how:", r.Wedged},
		{"Nodes that are promised more than they have:", r.OverPromised},
		{"Pending pods that lack only disk:", r.LackDisk},
		{"Classes whose room is scattered:", r.Scattered},
		{fmt.Sprintf("Jobs that run away from their runners, %d of %d:", len(r.JobsAway), r.Jobs), r.JobsAway},
	} {
		if len(section.found) == 0 {
			continue
		}
		p.Line(0, text.Bold, section.title)
		for i, found := range section.found {
			if i == most && !r.all {
				p.Line(2, text.Faint, fmt.Sprintf("%d more: --all", len(section.found)-most))
				break
			}
			p.Line(2, text.Plain, found.Name+": "+found.Detail)
		}
		p.Blank()
	}
	printUnchecked(p, r.NotChecked)
	p.Line(0, text.Bold, r.Verdict)
	if r.Values == "" || p.Err() != nil {
		return p.Err()
	}
	// The values are not wrapped, so that they can be copied.
	_, err := io.WriteString(w, "\n# Values for berth's Helm chart\n"+r.Values)
	return err
}
