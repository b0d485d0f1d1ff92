package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	"github.com/berth/berth/pkg/internal/drivers"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
)

// checkDoubts finds the classes for which berth can only steer, and the settings about disks that have no effect.
func (s *storage) checkDoubts(uses []*classUse) {
	for _, use := range uses {
		name := use.Name
		class, _ := s.ClassOf(name)
		switch {
		case class.Factor == 0:
		case class.Guessed:
			s.foundDoubt(whatif.Driver.String(), name, "a pod of StorageClass %s that fits no node still gets what Kubernetes alone would give it, because %s")
		case class.Several:
			s.foundDoubt(whatif.Disks.String(), name, "a pod with several claims of StorageClass %s may pass as a last resort, because %s")
		}
		if s.Policy.Headroom[name] != "" && class.Factor == 0 {
			s.found("settings", problem, "headroom has no effect on StorageClass "+name+", whose room berth does not count", "Set disk-sizes for it, or drop its headroom.")
		}
		if s.Policy.DiskSizes[name] != "" && !class.IsSized() {
			s.found("settings", problem, "disk-sizes has no effect on StorageClass "+name+", which is TopoLVM's or binds at once (Immediate)", "Drop it from the setting.")
		}
	}
	if s.Cluster.Lack(object.KindStorageClass) == "" {
		for _, message := range s.Cluster.Engine.Misnamed() {
			s.found("settings", problem, message, "Correct the name, or create the class.")
		}
	}
	var bad []string
	for _, node := range s.Known.Nodes {
		sizes, err := drivers.SizesOn(node)
		for name := range sizes {
			if !s.Catalog.Classes[name].IsSized() {
				err = fmt.Errorf("the setting disk-sizes does not name %.64q", name)
			}
		}
		if err != nil {
			bad = append(bad, fmt.Sprintf("%s (%v)", node.Name, err))
		}
	}
	s.foundSome("settings", problem, "these nodes have an entry in the annotation berth.local/disk-sizes that is passed over", bad, "Correct it.")
}

func (e *examination) foundDoubt(doubt, class, format string) {
	what, cure := whatif.Explain(doubt, class)
	e.found("doubt", note, fmt.Sprintf(format, class, what), cure)
}

// checkLastResorts asks the running berth, through the webhook's dry runs or at the URL that the user has given.
func (e *examination) checkLastResorts(ctx context.Context) {
	var taken struct{ LastResorts []engine.LastResort }
	if e.URL != "" {
		// Another check reports a berth that does not answer.
		if ledger, err := extender.GetLedger(e.token.Attach(ctx), e.URL, nil); err == nil {
			_ = json.Unmarshal(ledger, &taken)
		}
	}
	for _, status := range e.statuses {
		for item := range strings.FieldsSeq(status.LastResorts) {
			class, doubt, _ := strings.Cut(item, ":")
			taken.LastResorts = append(taken.LastResorts, engine.LastResort{Class: class, Doubt: doubt})
		}
	}
	for _, r := range taken.LastResorts {
		e.foundDoubt(r.Doubt, r.Class, "in the last day, a pod of StorageClass %s has passed as a last resort, because %s")
	}
}
