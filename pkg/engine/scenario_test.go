package engine

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

const gib = 1 << 30

func defaults() Config {
	return Config{Mode: Live, Policy: placement.Policy{DefaultDivisor: 1, Scoring: placement.Log2, CapacityLag: 10 * time.Second}}
}

func slowFigures() Config {
	config := defaults()
	config.PolledCapacityLag = 3 * time.Minute
	return config
}

func key(name string) object.Key { return object.Key{Namespace: "default", Name: name} }

func topolvmClass(name, deviceClass string) *object.StorageClass {
	return &object.StorageClass{Key: state.Named(name), Provisioner: "topolvm.io", DeviceClass: deviceClass, WaitForFirstConsumer: true}
}

func nodeWith(name string, gibs map[string]uint64) *object.Node {
	n := &object.Node{Key: state.Named(name), Labels: map[string]string{"host": name}, Capacity: map[string]string{}}
	for class, size := range gibs {
		n.Capacity["capacity.topolvm.io/"+class] = strconv.FormatUint(size*gib, 10)
	}
	return n
}

func ssd(name string, gibs uint64) *object.Node {
	return nodeWith(name, map[string]uint64{"ssd": gibs})
}

func claimOf(name, class string, gibs uint64) *object.Claim {
	return &object.Claim{Key: key(name), UID: name, ClaimSpec: object.ClaimSpec{Class: &class, Size: gibs * gib}}
}

func selected(c *object.Claim, node string) *object.Claim {
	next := *c
	next.SelectedNode = node
	return &next
}

func bound(c *object.Claim, node string) *object.Claim {
	next := selected(c, node)
	next.Volume = "pv-" + c.UID
	return next
}

func podOf(name string, claims ...string) *object.Pod {
	pod := &object.Pod{Key: key(name), UID: name}
	for _, claim := range claims {
		pod.Volumes = append(pod.Volumes, object.PodVolume{Claim: claim})
	}
	return pod
}

func annotatedPod(class, size string) *object.Pod {
	return &object.Pod{Key: key(""), Capacity: map[string]string{"capacity.topolvm.io/" + class: size}}
}

func request(verb Verb, pod *object.Pod, nodes ...string) Request {
	req := Request{Verb: verb, Pod: pod}
	for _, name := range nodes {
		req.Nodes = append(req.Nodes, Candidate{Name: []byte(name)})
	}
	return req
}

// A scenario is a synced engine on a fake clock, with the StorageClasses ssd and hdd.
type scenario struct {
	*testing.T
	*Engine
	now time.Time
}

func begin(t *testing.T, config Config, objects ...object.Object) *scenario {
	s := &scenario{T: t, now: time.Unix(1e9, 0)}
	s.Engine = New(config, func() time.Time { return s.now })
	s.sync(objects...)
	return s
}

func (s *scenario) sync(objects ...object.Object) {
	s.Apply(Sync(append(objects, topolvmClass("ssd", "ssd"), topolvmClass("hdd", "hdd")))...)
}

func (s *scenario) put(objects ...object.Object) {
	for _, o := range objects {
		s.Apply(Change{Put, o})
	}
}

func (s *scenario) remove(objects ...object.Object) {
	for _, o := range objects {
		s.Apply(Change{Delete, o})
	}
}

// pass moves the clock, with the feed alive.
func (s *scenario) pass(d time.Duration) {
	for end := s.now.Add(d); ; {
		s.now = s.now.Add(min(time.Second, end.Sub(s.now)))
		s.Apply(Change{Op: Heartbeat})
		if !s.now.Before(end) {
			return
		}
	}
}

// pending adds a pod and its one claim of 10 GiB, both of the given name.
func (s *scenario) pending(name string) (*object.Pod, *object.Claim) {
	pod, claim := podOf(name, name), claimOf(name, "ssd", 10)
	s.put(claim, pod)
	return pod, claim
}

// answer spells a decision as "a, b: reason", or as "Error: reason".
func answer(req Request, d Decision) string {
	if d.Error != "" {
		return "Error: " + d.Error
	}
	var parts []string
	for i, node := range req.Nodes {
		switch {
		case d.Scores != nil:
			parts = append(parts, fmt.Sprintf("%s=%d", node.Name, d.Scores[i]))
		case d.RejectionOf(i) != nil:
			parts = append(parts, string(node.Name)+": "+d.RejectionOf(i).Message)
		default:
			parts = append(parts, string(node.Name))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *scenario) expect(req Request, want string) {
	s.Helper()
	if got := answer(req, s.Decide(req)); got != want {
		s.Errorf("%s for %s:\n got %s\nwant %s", req.Verb, req.Pod, got, want)
	}
}

func (s *scenario) ask(pod *object.Pod, want string, nodes ...string) {
	s.Helper()
	s.expect(request(Predicate, pod, nodes...), want)
}

// room checks a node's room to the byte, by dry runs.
func (s *scenario) room(node string, gibs uint64) {
	s.Helper()
	fits := func(bytes uint64) bool {
		d := s.Decide(request(Predicate, annotatedPod("ssd", strconv.FormatUint(bytes, 10)), node))
		return d.RejectionOf(0) == nil
	}
	if !fits(gibs*gib) || fits(gibs*gib+1) {
		s.Errorf("the room on %s is not %d GiB: %+v", node, gibs, s.Rooms())
	}
}

func (s *scenario) waits(req Request, waited, want time.Duration) {
	s.Helper()
	var got time.Duration
	if _, wait := s.Try(req, waited); wait != nil {
		got = wait.Longest
	}
	if got != want {
		s.Errorf("%s waits %v, want %v", req.Pod, got, want)
	}
}

// volumeOf is the PersistentVolume that is made for a claim.
func volumeOf(c *object.Claim, node string, at time.Time) *object.Volume {
	return &object.Volume{Key: state.Named("pv-" + c.UID), Class: *c.Class, Size: c.Size, Sized: at.Truncate(time.Second), Claim: c.Key, ClaimUID: c.UID, Node: node}
}

func resized(c *object.Claim, gibs uint64) *object.Claim {
	next := *c
	next.Size = gibs * gib
	return &next
}

// provision takes a claim to its volume on node a, with no news of the figure.
func (s *scenario) provision(c *object.Claim) (*object.Claim, *object.Volume) {
	const node = "a"
	volume := volumeOf(c, node, s.now)
	s.put(selected(c, node), volume, bound(c, node))
	return bound(c, node), volume
}

// dryRun is a pod that holds nothing.
func dryRun(claims ...string) *object.Pod {
	pod := podOf("dry", claims...)
	pod.UID = ""
	return pod
}
