package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/pkg/object"
)

func spreadBy(topologyKey string) func(*object.Pod) {
	return func(pod *object.Pod) {
		pod.Backlog.Labels = map[string]string{"app": "db"}
		pod.Spread = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: topologyKey, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Backlog.Labels}}}
	}
}

func replicaOn(node string) *object.Pod {
	pod := on(asking("replica-on-"+node, 1), node)
	pod.Detail = &object.PodDetail{Labels: object.Labels{{Key: "app", Value: "db"}}}
	return pod
}

func withGPUs(n *object.Node, count int64) *object.Node {
	n.Detail = &object.NodeDetail{Pods: 110, Other: []object.Amount{{Name: "nvidia.com/gpu", Value: count}}}
	return n
}

func TestNewNodesMeetThePodsRulesAboutOthers(t *testing.T) {
	zones := func() *growing {
		return beginFull(t, host("a", 500, "zone", "x"), host("b", 10, "zone", "y"), replicaOn("a"))
	}
	g := zones()
	g.waiting("db", spreadBy("zone"), 100)
	g.expect("cpu=1 zone=y not b")

	// The second then fits on a.
	g = zones()
	g.waiting("db", spreadBy("zone"), 100, 100)
	g.expect("cpu=1 zone=y not b")

	for _, apart := range []func(*object.Pod){apartBy(corev1.LabelHostname), spreadBy(corev1.LabelHostname)} {
		g = zones()
		g.waiting("db", apart, 20, 20, 20)
		g.expect(slices.Repeat([]string{"cpu=1 not a,b"}, 3)...)
	}
}

func TestPoolGrowsFromZeroIfItsDiskIsGiven(t *testing.T) {
	bare := host("bare", 0, "pool", "system")
	bare.Capacity = nil
	g := beginFull(t, bare)
	g.waiting("app", func(p *object.Pod) { requiring("pool", "storage")(p); p.Backlog.Verdict = object.LacksOthers }, 60, 60, 60)
	g.expect("cpu=2 pool=storage not ", "cpu=1 pool=storage not ")
	g.options.Disks = nil
	g.expect()

	g = beginFull(t, bare)
	g.options.Selectors = map[string]string{"ssd": "pool=storage"}
	g.waiting("app", nil, 60, 60)
	g.expect("cpu=2 pool=storage not ")
}

func TestPlaceholdersKeepToInstanceTypesWithTheDisk(t *testing.T) {
	bare := host("bare", 0, "pool", "one", corev1.LabelInstanceTypeStable, "m6")
	bare.Capacity = nil
	g := beginFull(t, bare, host("a", 10, "pool", "one", corev1.LabelInstanceTypeStable, "i4"))
	g.waiting("app", nil, 60)
	g.expect("cpu=1 pool=one node.kubernetes.io/instance-type=i4 not a")
	g.options.Selectors = map[string]string{"ssd": "pool in (one)"}
	g.expect("cpu=1 pool=one not a,bare")
}

// actions/actions-runner-controller#3232
func TestNodeIsAskedForThatIsLargerThanAny(t *testing.T) {
	g := beginFull(t, withGPUs(host("a", 0), 0))
	runner := runnerOf("runner")
	runner.JobRequests, runner.Backlog = "cpu=30,nvidia.com/gpu=2", &object.Backlog{Verdict: object.LacksRoom}
	g.put(runner)
	if gpus := g.expect("cpu=31 not a").Placeholders[0].Others["nvidia.com/gpu"]; gpus.Value() != 2 {
		t.Errorf("%v GPUs are asked for", &gpus)
	}
	// A node that is too small for the placeholder has come for some other pod.
	g.pass(time.Second)
	small := withGPUs(host("x", 0), 0)
	small.Created = g.now
	g.put(small)
	g.expect("cpu=31 not a,x")
	g.expect("cpu=31 not a,x")
}

func TestSmallNodeInAnotherPoolDoesNotBrake(t *testing.T) {
	g := beginFull(t, host("a", 10, "pool", "large"))
	g.waiting("app", nil, 60)
	g.expect("cpu=1 pool=large not a")
	g.pass(time.Second)
	small := host("x", 20, "pool", "small")
	small.Created = g.now
	g.put(small)
	if plan, _ := g.Plan(g.options); len(plan.Placeholders) != 1 || plan.Brakes != nil {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestPlaceholdersOutliveAScanWhileThePodsChange(t *testing.T) {
	g, random := beginFull(t), rand.New(rand.NewPCG(24, 0))
	born, most := map[string]time.Time{}, 0
	for i := range 140 {
		g.waiting(fmt.Sprint("app", i, "-"), func(p *object.Pod) { p.Requests.MilliCPU = 100 * (1 + random.Int64N(20)) }, 20+random.Uint64N(50))
		if i < 20 {
			continue
		}
		g.remove(podOf(fmt.Sprint("app", i-20, "-0")))
		g.pass(time.Second)
		plan, _ := g.Plan(g.options)
		most = max(most, len(plan.Placeholders)-plan.Nodes)
		alive, copies := map[string]time.Time{}, map[string]int{}
		for _, p := range plan.Placeholders {
			copies[fmt.Sprint(p)]++
			name := fmt.Sprint(p, copies[fmt.Sprint(p)])
			alive[name] = cmp.Or(born[name], g.now)
		}
		for name, since := range born {
			if life := g.now.Sub(since); alive[name].IsZero() && life < 10*time.Second {
				t.Errorf("placeholder %s lived for %v", name, life)
			}
		}
		born = alive
	}
	if len(born) == 0 || most > 2 {
		t.Errorf("there are %d placeholders, and there have been %d too many", len(born), most)
	}
}

// An autoscaler adds a node for each placeholder, and then the plan asks for no more.
func TestGrowthReachesAFixedPoint(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 24))
		g := beginFull(t, host("a", 10, "zone", "x"), host("b", 10, "zone", "y"))
		g.options.Limit = 100
		pods := 0
		for group := range 1 + random.IntN(3) {
			edit := []func(*object.Pod){requiring("zone", "x", "y"), requiring("zone", "y"), apartBy(corev1.LabelHostname), spreadBy("zone")}[random.IntN(4)]
			for i := range 1 + random.IntN(5) {
				g.waiting(fmt.Sprint("app", group, "-", i, "-"), func(p *object.Pod) {
					if edit(p); p.Backlog.Labels != nil {
						p.Backlog.Labels["app"] = fmt.Sprint(group) // The pod's selector is the same map.
					}
				}, 20+random.Uint64N(100))
				pods++
			}
		}
		added := 0
		for round := 0; ; round++ {
			plan, _ := g.Plan(g.options)
			if again, _ := g.Plan(g.options); len(plan.Placeholders) != len(again.Placeholders) {
				t.Fatalf("seed %d: %d placeholders, and then %d", seed, len(plan.Placeholders), len(again.Placeholders))
			}
			if len(plan.Placeholders) == 0 {
				if plan.Nodes != 0 || plan.Brakes != nil || added == 0 || added > pods {
					t.Errorf("seed %d: %d nodes were added for %d pods, and the plan is %+v", seed, added, pods, plan)
				}
				break
			}
			if round == 3 {
				t.Fatalf("seed %d: after %d nodes the plan is %+v", seed, added, plan)
			}
			g.pass(time.Second)
			for _, p := range plan.Placeholders {
				added++
				node := host(fmt.Sprint("new-", added), 130, "zone", []string{"x", "y"}[random.IntN(2)])
				for _, match := range p.Match {
					node.Labels[match.Key] = match.Values[0]
				}
				node.Created = g.now
				g.put(node)
			}
		}
	}
}

func TestEmptyPoolGrowsInEveryZone(t *testing.T) {
	g := beginFull(t, host("a", 0, "zone", "x"), host("b", 0, "zone", "y"))
	g.waiting("db", func(p *object.Pod) { spreadBy("zone")(p); requiring("pool", "storage")(p) }, 60, 60, 60, 60)
	g.expect("cpu=2 pool=storage zone=x not ", "cpu=2 pool=storage zone=y not ")
}
