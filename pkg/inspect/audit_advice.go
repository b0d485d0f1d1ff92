package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/text"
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
	leftToOthers support = "left-to-kubernetes"
)

var supportWords = map[support]string{
	counted:      "prevents over-commits",
	steered:      "steers only: an unknown driver",
	needsSizes:   "nothing until disk-sizes is set",
	needsLegacy:  "nothing until useLegacy is set",
	leftToOthers: "leaves it to Kubernetes",
}

func (a *audit) findClasses() {
	withLocalVolumes := map[string]bool{}
	for _, volume := range a.known.Volumes {
		withLocalVolumes[volume.Class] = withLocalVolumes[volume.Class] || a.view.Nodes.HomeOf(volume) != ""
	}
	for _, class := range a.known.Classes {
		traits, found := drivers.Of(class, a.policy), localClass{class.Name, class.Provisioner, needsSizes}
		switch isCounted := a.Engine.DiskOf(&object.ClaimSpec{Class: &class.Name}).Counted; {
		case placement.Domain(class.Provisioner) == placement.LegacyDomain && !a.policy.Legacy:
			found.Support = needsLegacy
			a.skip("TopoLVM's classes with the legacy names: run this again with USE_LEGACY=true")
		case !traits.Local && traits.Driver == "" && !withLocalVolumes[class.Name] && !a.view.Nodes.IsLocal(class.Name):
			continue
		case class.Provisioner == whatif.NoProvisioner, traits.Replicated, !class.WaitForFirstConsumer:
			found.Support = leftToOthers
		case isCounted && traits.Guessed:
			found.Support = steered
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
	r.Helps = len(seen) > 0
	switch hasUse := r.Jobs > 0 || slices.ContainsFunc(r.Classes, func(c localClass) bool { return c.Support != leftToOthers }); {
	case r.Helps:
		r.Verdict, r.Values = "berth is made to prevent what this cluster has now: "+strings.Join(seen, ", ")+".", a.values()
	case hasUse:
		r.Verdict, r.Values = "berth could be used here, but what was checked shows nothing that it would have prevented.", a.values()
	case len(r.NotChecked) > 0:
		r.Verdict = "There is no telling whether berth would help here, as some things could not be checked."
	default:
		r.Verdict = "berth would not help here: no StorageClass has local disks that it could count, and no CI job is running."
	}
}

// values has a comment in place of whatever only the operator can know.
func (a *audit) values() string {
	byClass, comments := map[string]map[string]string{}, ""
	set := func(key, class, value string) {
		if byClass[key] == nil {
			byClass[key] = map[string]string{}
		}
		byClass[key][class] = value
	}
	for key, given := range map[string]map[string]string{"drivers": a.policy.Drivers, "disk-sizes": a.policy.DiskSizes, "pools": a.policy.Pools, "headroom": a.policy.Headroom} {
		for class, value := range given {
			set(key, class, value)
		}
	}
	legacy := a.policy.Legacy
	for _, class := range a.report.Classes {
		switch name := text.Printable(class.Name); {
		case class.Support == steered && a.overrun[class.Name]:
			set("drivers", class.Name, strings.TrimSpace("reserves "+a.policy.Drivers[class.Name]))
		case class.Support == steered:
			comments += "# If volumes of " + name + " reserve their size, set settings.drivers: {" + name + ": reserves}\n"
		case class.Support == needsSizes:
			comments += "# Give each node's disk in settings.disk-sizes: {" + name + ": 100Gi}\n"
		case class.Support == needsLegacy:
			legacy = true
		}
	}
	for _, class := range a.report.Scattered {
		set("scorings", class.Name, string(placement.Binpack))
	}
	if len(a.report.LackDisk) > 0 {
		comments += "# To have nodes added for pods that lack disk, set autoscaler.name.\n"
	}
	values, _ := yaml.Marshal(struct { // These types always marshal.
		SameNode bool                         `json:"sameNode"`
		Legacy   bool                         `json:"useLegacy,omitempty"`
		Settings map[string]map[string]string `json:"settings"`
	}{len(a.report.JobsAway) > 0, legacy, byClass})
	return string(values) + comments
}

// OK is false if the cluster has a fault that berth is made to prevent.
func (r *AuditReport) OK() bool { return !r.Helps }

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
