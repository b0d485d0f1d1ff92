package inspect

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/internal/filters"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

// A drawnState is a running engine and the objects that it has been given.
type drawnState struct {
	*rand.Rand
	live    *engine.Engine
	objects []object.Object
	nodes   []engine.Candidate
}

func (s *drawnState) put(o object.Object) {
	s.objects = append(s.objects, o)
	s.live.Apply(engine.Change{Op: engine.Put, Object: o})
}

func (s *drawnState) someNode() string { return string(s.nodes[s.IntN(len(s.nodes))].Name) }

func (s *drawnState) claim(name string) object.Claim {
	return object.Claim{Key: object.Key{Namespace: "default", Name: name}, UID: name,
		ClaimSpec: object.ClaimSpec{Class: new("ssd"), Size: uint64(10+10*s.IntN(6)) << 30}}
}

func (s *drawnState) pod(name string) *object.Pod {
	pod := &object.Pod{Key: object.Key{Namespace: "default", Name: name}, UID: name, Requests: object.Resources{MilliCPU: 500 * s.Int64N(4)}}
	if s.IntN(3) == 0 {
		pod.JobRequests = fmt.Sprint("cpu=", 1+s.IntN(2))
	}
	return pod
}

func (s *drawnState) ask(pod *object.Pod, nodes []engine.Candidate) engine.Decision {
	return s.live.Decide(engine.Request{Verb: engine.Predicate, Pod: pod, Nodes: nodes})
}

// drawState has bound pods and runners, volumes on their way, holds, new nodes and pods that wait for them.
func drawState(seed uint64, policy placement.Policy) *drawnState {
	s := &drawnState{Rand: rand.New(rand.NewPCG(seed, 22))}
	s.live = engine.New(engine.Config{Policy: policy, Mode: engine.Live, Grows: true}, time.Now)
	s.live.Apply(engine.Sync(nil)...)
	s.put(&object.StorageClass{Key: object.Key{Name: "ssd"}, Provisioner: "topolvm.io", DeviceClass: "ssd", WaitForFirstConsumer: true})
	for _, name := range []string{"a", "b", "c", "d"} {
		node := &object.Node{Key: object.Key{Name: name}, Labels: map[string]string{"only": name}, Allocatable: object.Resources{MilliCPU: 6000},
			Capacity: map[string]string{"capacity.topolvm.io/ssd": fmt.Sprint(20+20*s.IntN(5), "Gi")}}
		if s.IntN(4) == 0 {
			node.Created = time.Now()
		}
		s.put(node)
		s.nodes = append(s.nodes, engine.Candidate{Name: []byte(name)})
	}
	for i := range 8 {
		name := fmt.Sprint("other-", i)
		pod, claim := s.pod(name), s.claim(name)
		switch s.IntN(6) {
		case 0, 1:
			pod.NodeName = s.someNode()
			s.put(pod)
			// The engines that are made from the objects alone cannot know what did not fit at the time.
			if s.live.WhyCut(pod) != "" {
				pod.JobRequests = ""
			}
		case 2:
			claim.SelectedNode = s.someNode()
			s.put(&claim)
		default:
			pod.Volumes, pod.Backlog = []object.PodVolume{{Claim: name}}, &object.Backlog{Verdict: object.LacksRoom}
			s.put(&claim)
			s.put(pod)
			if s.IntN(3) > 0 {
				s.ask(pod, s.nodes[s.IntN(4):])
			}
		}
	}
	return s
}

// read is what a command with --url sees.
func (s *drawnState) read(t *testing.T, policy placement.Policy) *Cluster {
	s.live.Plan(engine.GrowthOptions{Limit: 1})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		shared, _ := s.live.Share()
		_, _ = w.Write(shared)
	}))
	defer server.Close()
	c := &Cluster{objects: s.objects, policy: policy, Engine: engine.NewFixed(policy, s.objects)}
	if err := c.Adopt(t.Context(), server.URL); err != nil {
		t.Fatal(err)
	}
	return c
}

// plansOn reports whether a plan for the pod alone finds room for it on one node.
func (s *drawnState) plansOn(policy placement.Policy, pod *object.Pod, node string) bool {
	pinned := *pod
	pinned.NodeSelector = map[string]string{"only": node}
	settled := slices.DeleteFunc(slices.Clone(s.objects), func(o object.Object) bool {
		other, isPod := o.(*object.Pod)
		return isPod && other.NodeName == ""
	})
	plan, _ := engine.NewFixed(policy, append(settled, &pinned)).Plan(engine.GrowthOptions{})
	return plan.Outlooks[pod.Key] == ""
}

func TestTheExtenderTheCommandsAndGrowthAgree(t *testing.T) {
	policy, seen := placement.Policy{DefaultDivisor: 1, CapacityLag: time.Minute}, map[placement.Reason]int{}
	for seed := range uint64(600) {
		s := drawState(seed, policy)
		pod, claim := s.pod("z"), s.claim("z")
		pod.Volumes = []object.PodVolume{{Claim: "z"}}
		if s.IntN(3) == 0 {
			refused := claim
			refused.SelectedNode = s.someNode()
			s.put(&refused)
		}
		s.put(&claim)
		s.put(pod)

		explained, err := s.read(t, policy).Explain("z", true)
		if err != nil {
			t.Fatal(err)
		}
		// kube-scheduler offers the nodes that its own filters pass.
		var offer []engine.Candidate
		verdicts := slices.DeleteFunc(explained.Nodes, func(v nodeVerdict) bool { return hasRule(v.Causes, filters.Resource) })
		for _, v := range verdicts {
			offer = append(offer, engine.Candidate{Name: []byte(v.Node)})
		}
		decision := s.ask(pod, offer)

		// fit counts further pods, so the one that it copies must hold nothing.
		s.live.Apply(engine.Change{Op: engine.Delete, Object: pod}, engine.Change{Op: engine.Delete, Object: &claim})
		counted, err := s.read(t, policy).FitLike("pod/z", true)
		if err != nil {
			t.Fatal(err)
		}
		for i, v := range verdicts {
			got := ptr.Deref(decision.RejectionOf(i), engine.Rejection{})
			seen[got.Reason]++
			if v.Reason != got.Message {
				t.Errorf("seed %d, node %s: the extender says %q, and explain %q", seed, v.Node, got.Message, v.Reason)
			}
			// A new pod has no refusals, and a plan looks past holds.
			fits := counted.Nodes[slices.IndexFunc(counted.Nodes, func(n nodeFit) bool { return n.Node == v.Node })].Fits
			if passes := got.Reason == placement.Fits || got.Reason == placement.Refused; passes != (fits > 0) && !s.isNew(v.Node) {
				t.Errorf("seed %d, node %s: the extender says %q, and fit %d", seed, v.Node, got.Message, fits)
			}
			settled := engine.NewFixed(policy, s.objects).Decide(engine.Request{Verb: engine.Predicate, Pod: pod, Nodes: offer[i : i+1]})
			if planned := s.plansOn(policy, pod, v.Node); planned != (settled.RejectionOf(0) == nil) || v.Passes && !planned {
				t.Errorf("seed %d, node %s: without holds the extender says %v, but the plan has room: %v", seed, v.Node, settled.Rejections, planned)
			}
		}
	}
	for _, reason := range []placement.Reason{
		placement.Fits, placement.OutOfSpace, placement.Promised, placement.Refused, placement.ComputePromised, placement.KeptForJob, placement.NoRoomForJob,
	} {
		if seen[reason] < 5 {
			t.Errorf("the draws hardly cover %q: %v", reason, seen)
		}
	}
}

// isNew reports whether room may be reserved on the node, as it then is for the pod that fit copies.
func (s *drawnState) isNew(name string) bool {
	return slices.ContainsFunc(s.objects, func(o object.Object) bool {
		node, isNode := o.(*object.Node)
		return isNode && node.Name == name && !node.Created.IsZero()
	})
}
