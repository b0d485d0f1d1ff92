package object

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/placement"
)

// A Backlog is what tells whether a new node would help a pending pod that has claims, or is a runner.
type Backlog struct {
	Since   time.Time
	Verdict Verdict
	// Labels has only those that the pod's own required anti-affinity and topology spread look at.
	Labels map[string]string
}

// A Verdict is the gist of kube-scheduler's last word on a pod. Its message itself is not kept.
type Verdict string

// The verdicts.
const (
	Untried Verdict = ""
	// LacksRoom says that some node passed kube-scheduler's other filters, but lacked disk or room for a job.
	LacksRoom   Verdict = "berth.local/LacksRoom"
	LacksOthers Verdict = "Unschedulable"
	// Gated is also for a pod that is being deleted.
	Gated Verdict = corev1.PodReasonSchedulingGated
)

// roomWords are berth's reasons that more room would remove, and kube-scheduler's own for CSIStorageCapacity.
var roomWords = []placement.Reason{
	placement.OutOfSpace, placement.NoAnnotation, placement.NoCapacity, placement.OverMaximum, placement.Headroom,
	placement.Promised, placement.NotReady,
	placement.NoRoomForJob, placement.KeptForJob, placement.KeptForPinned, placement.ComputePromised, "did not have enough free storage",
}

// RequiredAntiAffinity is the terms that keep the pod away from others.
func (p *Pod) RequiredAntiAffinity() []corev1.PodAffinityTerm {
	if p.Affinity == nil || p.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return p.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (w *wirePod) backlog(pod *Pod) *Backlog {
	if pod.NodeName != "" || len(pod.Volumes) == 0 && pod.JobRequests == "" {
		return nil
	}
	b := Backlog{Since: timeOf(w.Metadata.CreationTimestamp)}
	for _, c := range w.Status.Conditions {
		switch {
		case c.Type != string(corev1.PodScheduled) || c.Status == corev1.ConditionTrue:
		case w.Metadata.DeletionTimestamp != "" || c.Reason == string(Gated):
			b.Verdict = Gated
		case c.Reason == string(LacksRoom) ||
			slices.ContainsFunc(roomWords, func(words placement.Reason) bool { return strings.Contains(c.Message, string(words)) }):
			b.Verdict = LacksRoom
		default:
			b.Verdict = LacksOthers
		}
	}
	b.Labels = SelectedLabels(pod.RequiredAntiAffinity(), pod.Spread, w.Metadata.Labels)
	if b.Since.IsZero() && b.Verdict == Untried && b.Labels == nil {
		return nil
	}
	return &b
}

// SelectedLabels is those of a pod's labels that its own rules about other pods look at. The same rules of its fellow replicas need no others.
func SelectedLabels(apart []corev1.PodAffinityTerm, spread []corev1.TopologySpreadConstraint, labels map[string]string) (selected map[string]string) {
	add := func(selector *metav1.LabelSelector, keys []string) {
		if selector == nil {
			return
		}
		keys = slices.AppendSeq(slices.Clone(keys), maps.Keys(selector.MatchLabels))
		for _, match := range selector.MatchExpressions {
			keys = append(keys, match.Key)
		}
		for _, key := range keys {
			selected = with(selected, key, labels[key])
		}
	}
	for _, term := range apart {
		add(term.LabelSelector, nil)
	}
	for _, constraint := range spread {
		if constraint.WhenUnsatisfiable != corev1.ScheduleAnyway {
			add(constraint.LabelSelector, constraint.MatchLabelKeys)
		}
	}
	return selected
}

func (b *Backlog) encode(w *wirePod) {
	w.Metadata.CreationTimestamp = stampOf(b.Since)
	for key, value := range b.Labels {
		w.Metadata.Labels = with(w.Metadata.Labels, key, value)
	}
	if b.Verdict != Untried {
		w.Status.Conditions = []wireCondition{{Type: string(corev1.PodScheduled), Status: corev1.ConditionFalse, Reason: string(b.Verdict)}}
	}
}
