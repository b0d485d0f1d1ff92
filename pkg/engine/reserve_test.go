package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/pkg/object"
)

const seatTaken = "Error: free space is promised to other pods: ssd needs "

func beginSeating(t *testing.T, gibs ...uint64) *growing {
	g := beginFull(t)
	config := defaults()
	config.Grows = true
	g.Configure(config)
	g.options.Disks["ssd"] = 100 * gib
	g.waiting("app", nil, gibs...)
	g.pass(time.Minute)
	return g
}

func TestANewNodeIsFilledAsPlanned(t *testing.T) {
	g := beginSeating(t, 70, 50, 40, 20)
	g.arrive("x")(100)
	g.ask(podOf("app2", "app2"), seatTaken+"40Gi", "x")
	g.ask(podOf("app3", "app3"), "x", "x")

	g.arrive("y")(100)
	g.ask(podOf("app1", "app1"), "x: free space is promised to other pods: ssd needs 50Gi, y", "x", "y")
}

func TestASeatYields(t *testing.T) {
	for name, change := range map[string]func(*growing){
		"to a higher priority": func(g *growing) {
			pod := podOf("app1", "app1")
			pod.Priority = 1
			g.put(pod)
		},
		"to a pod with a device that no plan can count": func(g *growing) {
			g.put(withDevice(podOf("app1", "app1")), withGPUs(g.known.Nodes[object.Key{Name: "x"}], 0))
		},
		"once the node is not new":     func(g *growing) { g.pass(3 * time.Minute) },
		"when its pod goes":            func(g *growing) { g.remove(podOf("app0")) },
		"if its pod cannot use it":     func(g *growing) { g.waiting("app", requiring("pool", "blue"), 70) },
		"if its pod lacks more":        func(g *growing) { g.waiting("app", func(p *object.Pod) { p.Backlog.Verdict = object.LacksOthers }, 70) },
		"if no node is ever asked for": func(g *growing) { g.Configure(defaults()) },
	} {
		t.Run(name, func(t *testing.T) {
			g := beginSeating(t, 70, 50)
			g.arrive("x")(100)
			g.ask(podOf("app1", "app1"), seatTaken+"50Gi", "x")
			change(g)
			g.ask(podOf("app1", "app1"), "x", "x")
		})
	}
}

func TestAPodIsWokenWhenASeatEnds(t *testing.T) {
	g := beginSeating(t, 70, 50)
	g.arrive("x")(100)
	g.ask(podOf("app1", "app1"), seatTaken+"50Gi", "x")
	g.TakeWake()
	for range 12 {
		if g.pass(10 * time.Second); g.TakeWake() {
			t.Fatal("kube-scheduler is woken while the seat lasts")
		}
	}
	if g.pass(11 * time.Second); !g.TakeWake() {
		t.Error("kube-scheduler is not woken")
	}
}

// fewestNodes tries every packing onto nodes of 100.
func fewestNodes(sizes, used []uint64) int {
	if len(sizes) == 0 {
		return len(used)
	}
	best := fewestNodes(sizes[1:], append(slices.Clone(used), sizes[0]))
	for i := range used {
		if used[i]+sizes[0] <= 100 {
			used[i] += sizes[0]
			best = min(best, fewestNodes(sizes[1:], used))
			used[i] -= sizes[0]
		}
	}
	return best
}

// grow brings nodes as they are asked for, a few at a time, while pods are tried in any order and take any node that passes.
func (g *growing) grow(random *rand.Rand, sizes []uint64) (added int) {
	var nodes []string
	for left := random.Perm(len(sizes)); len(left) > 0; g.pass(time.Second) {
		plan, _ := g.Plan(g.options)
		if len(plan.Placeholders) == 0 {
			g.Fatalf("no node is asked for, and pods %v of %v are pending", left, sizes)
		}
		for range 1 + random.IntN(len(plan.Placeholders)) {
			nodes = append(nodes, fmt.Sprintf("n%d-%d", random.IntN(10), len(nodes)))
			g.arrive(nodes[len(nodes)-1])(100)
		}
		random.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
		left = slices.DeleteFunc(left, func(i int) bool {
			name := fmt.Sprint("app", i)
			decision := g.Decide(request(Predicate, podOf(name, name), nodes...))
			for _, at := range random.Perm(len(nodes)) {
				if decision.RejectionOf(at) == nil {
					pod := podOf(name, name)
					pod.NodeName = nodes[at]
					g.put(selected(claimOf(name, "ssd", sizes[i]), pod.NodeName), pod)
					return true
				}
			}
			return false
		})
	}
	return len(nodes)
}

func TestMixedSizesTakeAtMostOneNodeMoreThanTheBestPacking(t *testing.T) {
	var beyond, beyondUnseated int
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The pods fill whole nodes, which leaves the least room for error.
		var sizes []uint64
		for len(sizes) < 8 {
			first, second := 20+random.Uint64N(50), 11+random.Uint64N(9)
			if sizes = append(sizes, first, 100-first); random.IntN(3) == 0 {
				sizes = append(sizes[:len(sizes)-1], second, 100-first-second)
			}
		}
		best := fewestNodes(sizes, nil)
		added := beginSeating(t, sizes...).grow(random, sizes)
		if added > best+1 {
			t.Errorf("seed %d: %v took %d nodes, and %d would do", seed, sizes, added, best)
		}
		control := beginSeating(t, sizes...)
		control.Configure(defaults())
		beyond, beyondUnseated = beyond+added-best, beyondUnseated+control.grow(random, sizes)-best
	}
	if t.Logf("%d nodes too many in all, and %d without seats", beyond, beyondUnseated); beyondUnseated <= 2*beyond {
		t.Error("the draws do not show what seats are for")
	}
}
