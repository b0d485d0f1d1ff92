package inspect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/internal/whatif"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// DefaultStuckAfter is how long a scheduler or a provisioner may take before it counts as stuck.
const DefaultStuckAfter = 2 * time.Minute

// extenderFailure matches kube-scheduler's words for an extender that it could not reach, or that did not answer 200.
var extenderFailure = regexp.MustCompile(`Post "https?://|with extender at URL`)

const runDoctor = "To find the fault in the installation: berth doctor"

func waitingOf(pod *object.Pod) object.Waiting {
	return *cmp.Or(pod.Details().Waiting, &object.Waiting{})
}

// waited is the time since the last of the moments, or 0 if none is known.
func waited(moments ...time.Time) time.Duration {
	if last := slices.MaxFunc(moments, time.Time.Compare); !last.IsZero() {
		return time.Since(last)
	}
	return 0
}

func (c *Cluster) isStuck(waited time.Duration) bool {
	return waited > cmp.Or(c.options.StuckAfter, DefaultStuckAfter)
}

// readState finds what keeps any scheduler from looking at the pod.
func (t *trial) readState() {
	switch gates := waitingOf(t.pod).Gates; {
	case t.pod.Details().Deleting:
		t.refuse("it is being deleted", "If it lingers, look at its finalizers: "+kubectl("describe", "pod", t.key))
	case t.pod.Finished:
		t.refuse("it has ended without ever getting a node", "Create it again.")
	case len(gates) > 0:
		t.refuse("it has the scheduling gates "+strings.Join(gates, ", "), "The controller that set each gate must remove it from spec.schedulingGates.")
	}
}

// readStalls finds the components that the pod waits for in vain, however many nodes pass. blocked is set if it has a problem of its own.
func (t *trial) readStalls(blocked bool) {
	message, scheduler, age := waitingOf(t.pod).Message, t.pod.SchedulerName, waited(t.pod.Details().Created)
	switch {
	case t.nodeOf(t.pod) != "":
		// kube-scheduler has chosen a node since. It leaves its message in place until the pod is bound.
	case strings.Contains(message, relay.OutOfReach):
		t.refuse("kube-scheduler's relay could not reach berth, so the pod waits until berth is back or outage-grace is over",
			"Check that berth's pods are Ready, and that the relay has berth's URL and token.", runDoctor)
	case extenderFailure.MatchString(message):
		t.refuse("kube-scheduler's last call to an extender failed, so berth is down or cannot be reached",
			"Check that berth's pods are Ready, and that kube-scheduler can reach the URL in its message.", runDoctor)
	case strings.Contains(message, string(placement.NotReady)) && !blocked && !strings.Contains(message, "source claim"):
		t.refuse("berth was not ready when kube-scheduler last asked it",
			"If this lasts, read the log of berth's sidecar, which watches the cluster for it.", runDoctor)
	case strings.Contains(message, "Insufficient "+t.policy.Domain().Resource()):
		t.refuse("berth was never asked, because the pod's scheduler has no extender that manages "+t.policy.Domain().Resource(),
			"Add what berth scheduler-config prints to that scheduler's configuration, or create the pod again with berth's schedulerName.", runDoctor)
	case message == "" && t.isStuck(age) && scheduler != "" && scheduler != corev1.DefaultSchedulerName:
		t.refuse(fmt.Sprintf("scheduler %s has not looked at it in %s, so berth was never asked", scheduler, duration.HumanDuration(age)),
			"Start that scheduler, or create the pod again with the schedulerName of one that runs.", runDoctor)
	}
}

// readStalledClaims judges the claims that have been sent to a node. Nothing records when, so their age and the pod's stand in.
// It reports whether their node lacks the disk for some.
func (t *trial) readStalledClaims(bypasses bool) (lacksDisk bool) {
	judged := map[*object.Claim]bool{}
	for _, tie := range t.ties {
		claim := tie.claim
		if tie.volume != nil || judged[claim] {
			continue
		}
		age := waited(claim.Created, t.pod.Details().Created)
		switch over := t.overrunOf(claim); {
		case over == nil:
		case over.Doubt != whatif.NoDoubt:
			what, cure := whatif.Explain(over.Doubt.String(), over.Claims[0].StorageClass)
			t.skip(fmt.Sprintf("that %s has room: %s, though %s. %s", claim.SelectedNode, shortage(over), what, cure))
		// A node's free space can drop some seconds before the volume appears, so for a pod that berth has judged it proves nothing yet.
		case !bypasses && !t.isStuck(age):
			t.skip("that " + claim.SelectedNode + " has room: " + shortage(over) + ", though a volume that is being made may be part of the difference")
		default:
			t.problems, lacksDisk = append(t.problems, t.overSent(over, bypasses)), true
			for _, other := range over.Claims {
				judged[other.Claim] = true
			}
			continue
		}
		if t.isStuck(age) {
			provisioner := t.known.Classes[state.Named(t.view.Catalog.ClassNameOf(&claim.ClaimSpec))].Provisioner
			read := "Read the claim's events, and the logs of the driver's controller and of its node plugin on " + claim.SelectedNode + ": " + kubectl("describe", "pvc", claim.Key)
			cause := fmt.Sprintf("provisioner %s seems stuck, as claim %s was sent to %s and has no volume after %s", provisioner, claim, claim.SelectedNode, duration.HumanDuration(age))
			t.refuse(cause, append([]string{read}, t.elsewhere(claim)...)...)
		}
	}
	return lacksDisk
}

// overrunOf is nil unless a claim, together with the pod's others that were sent to the same disk, needs more than is published as free there.
func (t *trial) overrunOf(claim *object.Claim) *whatif.Overrun {
	for _, need := range t.demand.Needs {
		if slices.ContainsFunc(need.Claims, func(c *whatif.Claim) bool { return c.Claim == claim }) {
			return t.view.Overrun(need, t.node(claim.SelectedNode).ID, func(c *whatif.Claim) bool { return c.SelectedNode == claim.SelectedNode })
		}
	}
	return nil
}

func shortage(over *whatif.Overrun) string {
	var names []string
	for _, c := range over.Claims {
		names = append(names, c.String())
	}
	format := "claim %s needs %s, but was sent to %s, which has %s free"
	if len(names) > 1 {
		format = "claims %s need %s, but were sent to %s, which has %s free"
	}
	return fmt.Sprintf(format, text.Some(names), placement.FormatSize(over.Bytes), over.Claims[0].SelectedNode, placement.FormatSize(over.Free))
}

// overSent is the problem of claims that wait on a node which lacks the disk for them.
func (t *trial) overSent(over *whatif.Overrun, bypasses bool) problem {
	p := problem{Cause: shortage(over)}
	for _, claim := range over.Claims {
		p.Remedy = append(p.Remedy, t.elsewhere(claim.Claim)...)
	}
	if p.Remedy == nil {
		p.Cause += ", where another volume has wedged the pod"
		p.lost = t.ifItHelps(t.localClaims())
	}
	p.Remedy = append(p.Remedy, "Free or add disk on "+over.Claims[0].SelectedNode+". berth usage shows who has the disk.")
	if bypasses {
		p.Cause, p.Remedy = p.Cause+", so it seems that berth was never asked", append([]string{runDoctor}, p.Remedy...)
	}
	return p
}
