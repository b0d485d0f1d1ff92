package engine

import (
	"math"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/internal/state"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func TestDemand(t *testing.T) {
	standard, older := topolvmClass("standard", ""), topolvmClass("older", "hdd")
	standard.Default, standard.Created, older.Default, older.Created = true, "2026-02-01T00:00:00Z", true, "2026-01-01T00:00:00Z"
	classless, leftOver := claimOf("classless", "", 3), claimOf("app-old", "ssd", 1)
	classless.Class, leftOver.OwnerUID = nil, "an earlier pod"
	huge := claimOf("huge", "ssd", 0)
	huge.Size = math.MaxUint64
	s := begin(t, Config{Policy: defaults().Policy, Mode: Fixed},
		nodeWith("a", map[string]uint64{"ssd": 0, "hdd": 0, "00default": 0}), standard, older,
		&object.StorageClass{Key: state.Named("nfs"), Provisioner: "nfs"},
		claimOf("one", "ssd", 1), claimOf("two", "ssd", 2), claimOf("slow", "hdd", 4), claimOf("sizeless", "ssd", 0), claimOf("shared", "nfs", 9),
		claimOf("static", "", 9), claimOf("odd", "missing", 1), bound(claimOf("old", "ssd", 9), "a"), classless, leftOver, huge)

	ephemeral := func(name string) *object.Pod {
		return &object.Pod{Key: key("app"), UID: "app", Volumes: []object.PodVolume{{Name: name, Template: &object.ClaimSpec{Size: 5 * gib}}}}
	}
	overruled := podOf("app", "old")
	overruled.Capacity = annotatedPod("ssd", "9Gi").Capacity
	const full = "a: out of VG free space: "
	for pod, want := range map[*object.Pod]string{
		podOf("app"):                          "a",
		podOf("app", "one", "two", "one"):     full + "ssd needs 3Gi",
		podOf("app", "one", "slow"):           full + "hdd needs 4Gi",
		podOf("app", "old", "two"):            full + "ssd needs 2Gi",
		podOf("app", "sizeless"):              full + "ssd needs 1Gi",
		podOf("app", "classless"):             full + "00default needs 3Gi",
		podOf("app", "huge", "two"):           full + "ssd needs 16Ei",
		podOf("app", "shared", "static"):      "a",
		podOf("app", "odd"):                   "Error: berth is not ready: StorageClass missing is not known yet",
		ephemeral("new"):                      full + "00default needs 5Gi",
		ephemeral("old"):                      "Error: berth is not ready: claim default/app-old is not known yet",
		overruled:                             "a",
		annotatedPod("ssd", "1Gi"):            full + "ssd needs 1Gi",
		annotatedPod("nvme", "0"):             "a: no capacity annotation: nvme",
		annotatedPod("ssd", "-1"):             `a: bad capacity request: ssd is "-1": a size cannot be negative`,
		annotatedPod("ssd", "1e999999999999"): `a: bad capacity request: ssd is "1e999999999999": not a size: write a byte count or a quantity such as 10Gi`,
	} {
		s.ask(pod, want, "a")
	}

	many := &object.Pod{Capacity: map[string]string{}}
	for i := range 65 {
		many.Capacity["capacity.topolvm.io/"+strconv.Itoa(i)] = "1"
	}
	s.ask(many, "a: bad capacity request: more than 64 classes", "a")
}

func TestLastingReasonBeatsATemporaryOne(t *testing.T) {
	pod := podOf("app", "slow", "fast")
	s := begin(t, defaults(), nodeWith("a", map[string]uint64{"hdd": 10, "ssd": 1}),
		selected(claimOf("other", "hdd", 10), "a"), claimOf("slow", "hdd", 5), claimOf("fast", "ssd", 5), pod)
	s.ask(pod, "a: out of VG free space: ssd needs 5Gi", "a")
}

func TestDefaultDeviceClassMakesOnePool(t *testing.T) {
	config := defaults()
	config.DefaultDeviceClass, config.Divisors = "ssd", map[string]float64{"00default": 4}
	s := begin(t, config, nodeWith("a", map[string]uint64{"ssd": 64, "00default": 64}), topolvmClass("standard", ""), selected(claimOf("data", "standard", 32), "a"))
	s.room("a", 32)
	s.expect(request(Prioritize, annotatedPod("ssd", "1"), "a"), "a=3")
}

func whole(verb Verb, pod *object.Pod, node, figure string) Request {
	req := request(verb, pod, node)
	if req.Whole = true; figure != "" {
		req.Nodes[0].Figures = []Annotation{{[]byte("capacity.topolvm.io/ssd"), placement.ParseFigure(figure)}}
	}
	return req
}

func TestWholeNodesTakeTheLowerFigure(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 64), selected(claimOf("other", "ssd", 32), "a"))
	pod := annotatedPod("ssd", "32Gi")
	s.expect(whole(Predicate, pod, "a", "32Gi"), "a")
	s.expect(whole(Predicate, pod, "a", "31Gi"), "a: out of VG free space: ssd needs 32Gi")
	s.expect(whole(Predicate, pod, "a", "lots"), "a: bad capacity annotation: ssd")
	s.expect(whole(Predicate, pod, "a", ""), "a: no capacity annotation: ssd")
	s.expect(whole(Predicate, annotatedPod("ssd", "33Gi"), "a", "1Ti"), "Error: free space is promised to other pods: ssd needs 33Gi")
	s.expect(whole(Prioritize, pod, "a", "1Ti"), "a=5")
	s.expect(whole(Prioritize, pod, "a", "8Gi"), "a=3")
}

func TestStaleFeed(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), selected(claimOf("other", "ssd", 10), "a"), bound(claimOf("old", "ssd", 1), "a"))
	pod, _ := s.pending("app")
	unknown := podOf("new", "new")
	unknown.Capacity = annotatedPod("ssd", "20Gi").Capacity
	if s.now = s.now.Add(30 * time.Second); !s.Ready() {
		t.Error("stale too early")
	}
	if s.now = s.now.Add(time.Second); s.Ready() {
		t.Error("not stale")
	}
	s.ask(pod, "Error: berth is not ready: the snapshot is stale", "a")
	s.ask(podOf("settled", "old"), "a", "a")
	s.expect(whole(Predicate, pod, "a", "10Gi"), "a")
	s.expect(whole(Predicate, unknown, "a", "10Gi"), "a: out of VG free space: ssd needs 20Gi")
	s.pass(0)
	s.room("a", 0)
}

func TestNothingIsDecidedFromAPartialSnapshot(t *testing.T) {
	s := &scenario{T: t, Engine: New(defaults(), time.Now)}
	s.Apply(Change{Op: Begin}, Change{Put, ssd("a", 10)}, Change{Op: Heartbeat})
	s.ask(annotatedPod("ssd", "1"), "Error: berth is not ready: no snapshot has arrived yet", "a")
	s.ask(podOf("app", "data"), "Error: berth is not ready: no snapshot has arrived yet", "a")
	s.ask(podOf("plain"), "a", "a")
	s.Apply(Change{Op: End}, Change{Op: Begin}, Change{Put, ssd("a", 99)}, Change{Put, ssd("b", 5)})
	s.room("a", 10)
	s.Apply(Change{Op: Begin}, Change{Put, ssd("b", 7)}, Change{Op: End})
	s.ask(annotatedPod("ssd", "6Gi"), "a: berth is not ready: the node is not known yet, b", "a", "b")
}

func TestPreemptKeepsNodesWhereTheDiskFits(t *testing.T) {
	s := begin(t, defaults(), ssd("small", 5), ssd("held", 10), ssd("reserved", 10), selected(claimOf("other", "ssd", 10), "reserved"))
	rival, _ := s.pending("rival")
	s.ask(rival, "held", "held")
	pod, _ := s.pending("app")
	s.expect(request(Preempt, pod, "small", "held", "reserved"),
		"small: out of VG free space: ssd needs 10Gi, held, reserved: free space is promised to other pods: ssd needs 10Gi")
	if holds := s.Stats().Holds; holds != 1 {
		t.Errorf("%d holds, want only the rival's", holds)
	}
}

func capacityOn(class, host string, gibs uint64) *object.Capacity {
	return &object.Capacity{
		Key: key(class + "." + host), Class: class, Bytes: gibs * gib, Topology: &metav1.LabelSelector{MatchLabels: map[string]string{"host": host}},
	}
}

func generic(name string) *object.StorageClass {
	return &object.StorageClass{Key: state.Named(name), Provisioner: "lvm", WaitForFirstConsumer: true}
}

func TestPublishedCapacity(t *testing.T) {
	config := Config{Policy: defaults().Policy, Mode: Fixed}
	config.Divisors, config.Drivers = map[string]float64{"local": 2}, map[string]string{"lvm": "reserves"}
	driver, pod := &object.Driver{Key: state.Named("lvm"), PublishesCapacity: true}, podOf("app", "one", "two")
	s := begin(t, config, nodeWith("a", nil), nodeWith("b", nil), generic("local"),
		capacityOn("local", "a", 100), capacityOn("local", "c", 256), claimOf("one", "local", 60), claimOf("two", "local", 60))
	const judged = "a: out of VG free space: local needs 120Gi, b: no storage capacity published: local"
	s.ask(pod, "a, b", "a", "b")
	s.put(driver)
	s.ask(pod, judged, "a", "b")
	s.expect(whole(Predicate, pod, "a", "1Ti"), "a: out of VG free space: local needs 120Gi")

	s.put(nodeWith("c", nil))
	s.expect(request(Prioritize, pod, "a", "b", "c"), "a=5, b=0, c=7")
	limited := capacityOn("local", "c", 256)
	limited.Maximum = new(uint64(59 * gib))
	s.put(limited)
	s.ask(pod, "c: over the maximum volume size: local needs a volume of 60Gi", "c")

	// A class is left alone while any of its objects selects more than one node.
	twin := nodeWith("twin", nil)
	twin.Labels["host"] = "c"
	s.put(twin)
	s.ask(pod, "a, b", "a", "b")
	s.remove(twin)
	s.put(&object.Capacity{Key: key("berth-wake"), Class: "local"})
	s.ask(pod, judged, "a", "b")

	immediate := generic("local")
	immediate.WaitForFirstConsumer = false
	s.put(immediate)
	s.ask(pod, "a, b", "a", "b")
}

func TestTopoLVMPrefersAnnotationsToPublishedCapacity(t *testing.T) {
	s := begin(t, defaults(), ssd("a", 10), nodeWith("b", nil), capacityOn("ssd", "a", 99), capacityOn("ssd", "b", 20))
	s.room("a", 10)
	s.room("b", 20)
	s.expect(whole(Predicate, annotatedPod("ssd", "20Gi"), "b", ""), "b")
	s.put(selected(claimOf("data", "ssd", 5), "b"), capacityOn("ssd", "b", 15))
	s.room("b", 15)
}

func TestStorageClassesOnOnePool(t *testing.T) {
	config := Config{Policy: defaults().Policy, Mode: Fixed}
	config.Pools = map[string]string{"ext4": "vg", "xfs": "vg", "ssd": "both", "hdd": "both"}
	s := begin(t, config, nodeWith("a", map[string]uint64{"ssd": 10, "hdd": 10}), &object.Driver{Key: state.Named("lvm"), PublishesCapacity: true},
		generic("ext4"), generic("xfs"), capacityOn("ext4", "a", 130), capacityOn("xfs", "a", 100),
		claimOf("one", "ext4", 60), claimOf("two", "xfs", 60), claimOf("fast", "ssd", 6), claimOf("slow", "hdd", 6))
	s.ask(podOf("app", "one", "two"), "a: out of VG free space: vg needs 120Gi", "a")
	s.ask(podOf("app", "fast", "slow"), "a: out of VG free space: both needs 12Gi", "a")
	s.expect(whole(Predicate, podOf("app", "fast"), "a", "10Gi"), "a")
}

func TestCloneFollowsItsSourceVolume(t *testing.T) {
	clone := claimOf("clone", "ssd", 1)
	clone.Source = &object.Source{Kind: object.KindClaim, Key: key("source")}
	pod := podOf("app", "clone")
	s := begin(t, defaults(), ssd("a", 10), ssd("b", 99), clone, pod, claimOf("source", "ssd", 1))
	s.ask(pod, "Error: berth is not ready: the source claim default/source has no volume yet", "a", "b")
	s.put(bound(claimOf("source", "ssd", 1), ""))
	s.ask(pod, "a, b", "a", "b")
	s.put(&object.Volume{Key: state.Named("pv-source"), Node: "a"})
	s.ask(pod, "a, b: not the node of the source volume: ssd", "a", "b")
}

func TestResyncKeepsOnlyThePlacedPodsThatItShows(t *testing.T) {
	on := func(name, node string) *object.Pod { return on(podOf(name), node) }
	s := begin(t, defaults(), on("stays", "a"), on("moves", "a"), on("goes", "a"), on("comes-and-goes", "a"))
	s.Apply(Change{Op: Begin}, Change{Put, on("goes", "a")})
	s.Apply(Change{Op: Begin}, Change{Put, on("stays", "a")}, Change{Put, on("moves", "b")}, Change{Put, on("new", "c")},
		Change{Put, on("comes-and-goes", "a")}, Change{Delete, on("comes-and-goes", "a")}, Change{Op: End})
	for runner, want := range map[string]string{"stays": "a", "moves": "b", "new": "c", "goes": "", "comes-and-goes": ""} {
		if got := s.Prefer(&object.Pod{Key: key("job"), Runner: runner, SameNode: "preferred"}).Node; got != want {
			t.Errorf("%s is on %q, want %q", runner, got, want)
		}
	}
}
