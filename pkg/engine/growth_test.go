package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/object"
)

// A growing cluster has full nodes, and is told that a new one has 130 GiB.
type growing struct {
	*scenario
	options GrowthOptions
}

func beginFull(t *testing.T, nodes ...object.Object) *growing {
	if nodes == nil {
		nodes = []object.Object{host("a", 10), host("b", 10)}
	}
	return &growing{begin(t, defaults(), nodes...), GrowthOptions{Disks: figures{"ssd": 130 * gib}, Limit: 10, PoolLabels: []string{"pool"}}}
}

func host(name string, gibs uint64, labels ...string) *object.Node {
	n := machine(name, 16)
	n.Capacity, n.Labels = ssd(name, gibs).Capacity, map[string]string{corev1.LabelHostname: name}
	for pair := range slices.Chunk(labels, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	return n
}

// arrive adds a node that publishes nothing yet.
func (g *growing) arrive(name string) (publish func(gibs uint64)) {
	n := host(name, 0)
	n.Created, n.Capacity = g.now, nil
	g.put(n)
	return func(gibs uint64) {
		next := *n
		next.Capacity = ssd(name, gibs).Capacity
		g.put(&next)
	}
}

// waiting adds pods of 1 CPU that kube-scheduler has turned down for disk, one for each size.
func (g *growing) waiting(prefix string, edit func(*object.Pod), gibs ...uint64) {
	for i, size := range gibs {
		name := fmt.Sprint(prefix, i)
		pod := podOf(name, name)
		pod.Requests, pod.Backlog = cores(1), &object.Backlog{Verdict: object.LacksRoom}
		if edit != nil {
			edit(pod)
		}
		g.put(claimOf(name, "ssd", size), pod)
	}
}

// expect spells each placeholder as its requests, its selectors and the nodes that it excludes.
func (g *growing) expect(want ...string) Plan {
	g.Helper()
	plan, _ := g.Plan(g.options)
	var got []string
	for _, p := range plan.Placeholders {
		words := []string{p.Requests.String()}
		for _, match := range p.Match {
			words = append(words, match.Key+"="+strings.Join(match.Values, "|"))
		}
		got = append(got, strings.Join(append(words, "not"), " ")+" "+strings.Join(p.Exclude, ","))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		g.Errorf("placeholders (-want +got):\n%s", diff)
	}
	return plan
}

func TestPlaceholdersLastUntilTheirNodesPublish(t *testing.T) {
	g := beginFull(t)
	g.waiting("app", nil, 60, 60, 60, 60, 60, 60)
	three := slices.Repeat([]string{"cpu=2 not a,b"}, 3)
	if plan := g.expect(three...); plan.Nodes != 3 || plan.Unmet["ssd"].Bytes != 360*gib {
		t.Errorf("the plan is %+v", plan)
	}
	first, second, third := g.arrive("x"), g.arrive("y"), g.arrive("z")
	g.pass(time.Minute)
	g.expect(three...)
	first(130)
	g.expect("cpu=2 not a,b,x", "cpu=2 not a,b,x")
	g.put(selected(claimOf("app4", "ssd", 60), "x"))
	second(130)
	g.expect("cpu=2 not a,b,x,y")
	third(130)
	g.expect()

	g.options.Limit = 1
	g.waiting("more", nil, 100, 100)
	if plan := g.expect("cpu=2 not a,b,x,y,z"); plan.Nodes != 2 {
		t.Errorf("%d nodes are needed", plan.Nodes)
	}
}

func requiring(key string, values ...string) func(*object.Pod) {
	return func(pod *object.Pod) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}},
		}}}
	}
}

func apartBy(topologyKey string) func(*object.Pod) {
	return func(pod *object.Pod) {
		pod.Backlog.Labels = map[string]string{"app": "db"}
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Backlog.Labels}, TopologyKey: topologyKey},
		}}}
	}
}

func TestPodsShareANewNodeOnlyIfTheyCan(t *testing.T) {
	inPool := func(pool string) func(*object.Pod) {
		return func(pod *object.Pod) { pod.NodeSelector = map[string]string{"pool": pool} }
	}
	for name, tc := range map[string]struct {
		first, second func(*object.Pod)
		want          []string
	}{
		"one selects":        {inPool("red"), nil, []string{"cpu=2 pool=red not a"}},
		"selectors overlap":  {inPool("red"), requiring("pool", "red", "blue"), []string{"cpu=2 pool=red pool=red|blue not a"}},
		"selectors differ":   {inPool("red"), inPool("blue"), []string{"cpu=1 pool=red not a", "cpu=1 pool=blue not b"}},
		"tolerations differ": {nil, func(p *object.Pod) { p.Tolerations = []corev1.Toleration{{Key: "gpu"}} }, []string{"cpu=1 pool=blue|red not a,b", "cpu=1 pool=blue|red not a,b"}},
		"apart by node":      {apartBy(corev1.LabelHostname), apartBy(corev1.LabelHostname), []string{"cpu=1 pool=blue|red not a,b", "cpu=1 pool=blue|red not a,b"}},
		"apart by zone":      {apartBy("zone"), apartBy("zone"), []string{"cpu=1 zone=x pool=red not a", "cpu=1 zone=y pool=blue not b"}},
		"too much CPU":       {func(p *object.Pod) { p.Requests = cores(16) }, nil, []string{"cpu=16 pool=blue|red not a,b", "cpu=1 pool=blue|red not a,b"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := beginFull(t, host("a", 10, "pool", "red", "zone", "x"), host("b", 10, "pool", "blue", "zone", "y"))
			g.waiting("first", tc.first, 60)
			g.waiting("second", tc.second, 60)
			g.expect(tc.want...)
		})
	}
}

func TestNoNodeIsAskedForAPodThatItCannotHelp(t *testing.T) {
	old := bound(claimOf("old", "ssd", 1), "a")
	for name, tc := range map[string]struct {
		edit    func(*object.Pod)
		gibs    uint64
		outlook Outlook
	}{
		"it fits":                 {nil, 10, ""},
		"it is too large":         {nil, 131, TooLarge},
		"it is short of CPU too":  {func(p *object.Pod) { p.Requests = cores(17) }, 60, ""},
		"it is gated":             {func(p *object.Pod) { requiring("pool", "none")(p); p.Backlog.Verdict = object.Gated }, 60, ""},
		"it names its nodes":      {requiring(corev1.LabelHostname, "a"), 60, Tied},
		"its selector is invalid": {requiring(corev1.LabelHostname+"-x", "a", "a b"), 60, ""},
		"it has a volume":         {func(p *object.Pod) { p.Volumes = append(p.Volumes, object.PodVolume{Claim: "old"}) }, 60, Tied},
		"something else bars it":  {func(p *object.Pod) { p.Backlog.Verdict = object.LacksOthers }, 60, ""},
		"no scheduler has tried":  {func(p *object.Pod) { p.Backlog = nil }, 60, NewNodeHelps},
		"it has only just come":   {func(p *object.Pod) { p.Backlog.Since = time.Unix(1e9-4, 0) }, 60, NewNodeHelps},
	} {
		t.Run(name, func(t *testing.T) {
			g := beginFull(t, host("a", 10), old, volumeOf(old, "a", time.Time{}))
			g.waiting("app", tc.edit, tc.gibs)
			if got := g.expect().Outlooks[key("app0")]; got != tc.outlook {
				t.Errorf("the outlook is %q", got)
			}
		})
	}
}

func TestPoolGrowsAlthoughItsLabelSoundsLikeANodeName(t *testing.T) {
	for _, label := range []string{"pool", "node", "host", "example.com/host"} {
		t.Run(label, func(t *testing.T) {
			inPool, selector := requiring(label, "storage"), " "+label+"=storage not "
			g := beginFull(t, host("a", 10, label, "storage"))
			g.waiting("app", inPool, 60, 60)
			g.expect("cpu=2" + selector + "a")

			g = beginFull(t, host("a", 10, label, "storage"))
			g.waiting("db", func(p *object.Pod) { inPool(p); spreadBy(corev1.LabelHostname)(p) }, 60, 60)
			g.expect("cpu=1"+selector+"a", "cpu=1"+selector+"a")

			g = beginFull(t, host("a", 10))
			g.waiting("app", func(p *object.Pod) { inPool(p); p.Backlog.Verdict = object.LacksOthers }, 60, 60)
			g.expect("cpu=2" + selector)
		})
	}
}

// The autoscaler has added x and y for the pods' CPU. It would put a placeholder on y, and then add a third node for the pod.
func TestNoNodeIsAskedForAPodThatWaitsForTheNodeItWasGiven(t *testing.T) {
	busy := asking("busy", 10)
	busy.NodeName = "a"
	g := beginFull(t, host("a", 10), busy)
	g.waiting("app", func(p *object.Pod) { p.Requests = cores(9) }, 100, 100)
	first, second := g.arrive("x"), g.arrive("y")
	g.expect()
	first(130)
	g.expect()
	g.put(selected(claimOf("app0", "ssd", 100), "x"))
	g.expect()
	second(50)
	g.expect("cpu=9 not a,x,y")
}

func TestNewDiskIsLearnedAndItsPoolChosen(t *testing.T) {
	old, bare := bound(claimOf("old", "ssd", 90), "a"), host("bare", 0, "pool", "system")
	bare.Capacity = nil
	g := beginFull(t, host("a", 10, "pool", "storage"), bare, old, volumeOf(old, "a", time.Time{}))
	g.options.Disks = nil
	g.waiting("app", nil, 101, 60, 50, 40)
	g.expect("cpu=2 pool=storage not a", "cpu=1 pool=storage not a")
}

// The autoscaler may prefer a pool without the disk that has no nodes yet, or only new ones.
func TestOnlyPoolsThatHaveShownTheDiskAreAskedFor(t *testing.T) {
	g := beginFull(t, host("a", 10, "pool", "storage"))
	g.waiting("app", nil, 60)
	g.expect("cpu=1 pool=storage not a")

	g.put(host("static", 10))
	g.expect("cpu=1 not a,static")
}

func TestNoPoolIsAskedForWhoseDisksAreTooSmall(t *testing.T) {
	old := bound(claimOf("old", "ssd", 190), "a")
	g := beginFull(t, host("a", 10, "pool", "large"), host("b", 50, "pool", "small"), old, volumeOf(old, "a", time.Time{}))
	g.options.Disks = nil
	g.waiting("app", nil, 190, 45, 45)
	g.expect("cpu=1 pool=large not a", "cpu=1 pool=large|small not a,b")
}

func TestRunnerThatWaitsForItsJobsRoomCounts(t *testing.T) {
	g := beginFull(t, host("a", 0), on(asking("other", 14), "a"))
	for i := range 5 {
		runner := runnerOf(fmt.Sprint("runner", i))
		runner.Backlog = &object.Backlog{Verdict: object.LacksRoom}
		g.put(runner)
	}
	g.expect("cpu=16 not a", "cpu=4 not a")
	g.arrive("x")
	g.expect("cpu=4 not a,x")
}

func TestBrake(t *testing.T) {
	for why, fail := range map[Outlook]func(g *growing, publish func(uint64)){
		NodesTooSmall: func(_ *growing, publish func(uint64)) { publish(50) },
		NodesSilent:   func(g *growing, _ func(uint64)) { g.pass(2*time.Minute + 10*time.Second) },
		NodesUnused: func(g *growing, publish func(uint64)) {
			publish(130)
			g.expect()
			g.pass(2*time.Minute + 10*time.Second)
		},
	} {
		t.Run(string(why), func(t *testing.T) {
			g := beginFull(t)
			g.waiting("app", nil, 60)
			g.expect("cpu=1 not a,b")
			g.pass(time.Second)
			publish := g.arrive("x")
			g.expect("cpu=1 not a,b")
			fail(g, publish)
			g.expect()

			// A command that reads this engine's ledger knows the brake, also for a pod that is only imagined.
			shared, _ := g.Share()
			reader := NewFixed(defaults().Policy, []object.Object{topolvmClass("ssd", "ssd"), host("a", 10), claimOf("like", "ssd", 60)})
			if _, err := reader.Adopt(shared); err != nil {
				t.Fatal(err)
			}
			if plan, _ := reader.Plan(GrowthOptions{}, podOf("like", "like")); plan.Outlooks[key("like")] != why || plan.BrakedBy[key("like")] != "x" {
				t.Errorf("the reader's plan is %+v", plan)
			}

			// The autoscaler removes the node, and more such pods come.
			g.remove(host("x", 0))
			g.pass(2 * time.Hour)
			g.waiting("later", nil, 60)
			if plan := g.expect(); plan.Outlooks[key("later0")] != why || plan.Nodes != 0 || plan.Unmet["ssd"].Pods != 2 {
				t.Errorf("the plan is %+v", plan)
			}
			g.remove(podOf("app0"))
			g.expect("cpu=1 not a,b")
		})
	}
}

func TestBrakeJudgesANodeThatIsFirstSeenWithItsDisk(t *testing.T) {
	g := beginFull(t)
	g.waiting("app", nil, 60)
	g.expect("cpu=1 not a,b")
	g.pass(time.Second)
	g.arrive("x")(50)
	g.expect()
}

// BenchmarkPlan has 5,000 full nodes in 50 groups, and 1,000 pending pods of 100 shapes.
func BenchmarkPlan(b *testing.B) {
	objects := []object.Object{topolvmClass("ssd", "ssd")}
	for i := range 5000 {
		objects = append(objects, host(fmt.Sprintf("ip-10-123-%03d-%03d.eu-central-1.compute.internal", i/250, i%250), 10, "group", fmt.Sprint(i%50)))
	}
	for i := range 1000 {
		name := fmt.Sprint("app-", i)
		pod := podOf(name, name)
		if pod.Backlog = (&object.Backlog{Verdict: object.LacksRoom}); i%100 > 0 {
			pod.Tolerations = []corev1.Toleration{{Key: fmt.Sprint(i % 100 / 50)}}
			requiring("group", fmt.Sprint(i%50), fmt.Sprint((i+1)%50))(pod)
		}
		if i%10 == 5 {
			spreadBy("group")(pod)
		}
		objects = append(objects, pod, claimOf(name, "ssd", uint64(20+i%50)))
	}
	e, options := NewFixed(defaults().Policy, objects), GrowthOptions{Disks: figures{"ssd": 130 * gib}, Limit: 10}
	b.Run("whole", func(b *testing.B) {
		for b.Loop() {
			if plan, _ := e.Plan(options); plan.Unmet["ssd"].Pods != 1000 || len(plan.Placeholders) != 10 {
				b.Fatalf("%+v and %d placeholders", plan.Unmet, len(plan.Placeholders))
			}
		}
	})
	b.Run("the seats on ten new nodes", func(b *testing.B) {
		config, added := defaults(), slices.Clone(objects)
		config.Grows = true
		for i := range 10 {
			node := host(fmt.Sprint("new-", i), 130, "group", fmt.Sprint(i))
			node.Created = time.Unix(1e9, 0)
			added = append(added, node)
		}
		live := New(config, func() time.Time { return time.Unix(1e9, 0) })
		live.Apply(Sync(added)...)
		for b.Loop() {
			if live.Decide(request(Predicate, podOf("app-0", "app-0"), "new-0")).Error == "" {
				b.Fatal("the smallest pod takes a seat")
			}
		}
	})
	b.Run("the copy of the nodes", func(b *testing.B) {
		for b.Loop() {
			e.forecast(true)
		}
	})
}
