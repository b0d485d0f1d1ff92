package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth/berth/pkg/object"
)

func keeping(name, job string) *object.Pod {
	pod := asking(name, 1)
	pod.JobRequests = job
	return pod
}

func (s *scenario) expectKept(cpus int64) {
	s.Helper()
	var kept int64
	for _, keep := range s.Keeps() {
		kept += keep.Job.MilliCPU
	}
	if kept != 1000*cpus {
		s.Errorf("%dm CPU is kept, want %d", kept, cpus)
	}
}

func TestAnEditOnlyLowersKeptRoom(t *testing.T) {
	s := begin(t, defaults(), machine("a", 8))
	s.put(on(runnerOf("runner"), "a"), on(asking("plain", 1), "a"), on(keeping("greedy", "cpu=3000"), "a"))
	s.expectKept(3)
	s.put(on(keeping("runner", "cpu=4"), "a"), on(keeping("plain", "cpu=1"), "a"), on(keeping("greedy", "cpu=1"), "a"))
	s.expectKept(3)
	s.put(on(keeping("runner", "cpu=2"), "a"), on(keeping("runner", "cpu=3"), "a"))
	s.expectKept(2)

	// A replica that starts now sees only the annotations.
	objects := []object.Object{machine("a", 8), on(keeping("runner", "cpu=3"), "a"), on(keeping("plain", "cpu=1"), "a"), on(keeping("greedy", "cpu=1"), "a")}
	s.sync(objects...)
	s.expectKept(2)
	next := begin(t, defaults(), objects...)
	handed, err := s.HandOver()
	if err := errors.Join(err, next.TakeOver(handed)); err != nil {
		t.Fatal(err)
	}
	next.expectKept(2)
}

func TestOperatorLimitsKeptRoom(t *testing.T) {
	config := defaults()
	config.KeepMax, config.KeepNamespaces = "cpu=2", []string{"default"}
	s, outsider := begin(t, config, machine("a", 3), machine("b", 1)), runnerOf("outsider")
	outsider.Namespace = "other"
	s.try(outsider, "b", "b")
	s.try(runnerOf("runner"), "a", "a")
	s.put(on(outsider, "b"), on(runnerOf("runner"), "a"))
	s.expectKept(2)
	if why := s.WhyCut(outsider); !strings.Contains(why, "keep-namespaces") {
		t.Errorf("the warning is %q", why)
	}
}

func TestKeptRoomNeverExceedsWhatANodeHasLeft(t *testing.T) {
	everKept := false
	for seed := range uint64(300) {
		random, placed := rand.New(rand.NewPCG(seed, 24)), map[string]*object.Pod{}
		s := begin(t, defaults(), machine("a", 16))
		for range 30 {
			name := fmt.Sprint("pod-", random.IntN(6))
			pod := on(keeping(name, []string{"", "cpu=1", "cpu=5", "cpu=9", "cpu=3000", "cpu=9e18", "cpu=-1", "x", "cpu=2,a.io/b=1"}[random.IntN(9)]), "a")
			var before int64
			for _, keep := range s.Keeps() {
				before += keep.Job.MilliCPU
			}
			_, isEdit := placed[name]
			if placed[name] = pod; isEdit && random.IntN(3) == 0 {
				delete(placed, name)
				s.remove(pod)
			} else {
				s.put(pod)
			}
			var asked, left int64
			for _, keep := range s.Keeps() {
				asked, left, everKept = asked+keep.Job.MilliCPU, left+keep.Left.MilliCPU, true
			}
			if free := 1000 * int64(16-len(placed)); left > free || asked > before && (isEdit || asked > free) {
				t.Fatalf("seed %d: %dm is kept of %dm, and it was %dm before %+v", seed, asked, free, before, pod)
			}
		}
	}
	if !everKept {
		t.Error("no room was ever kept")
	}
}

func TestRunnerThatLostARaceKeepsWhatIsLeft(t *testing.T) {
	s := begin(t, defaults(), machine("a", 4))
	s.try(runnerOf("runner"), "a", "a")
	s.put(on(asking("daemon", 1), "a"), on(runnerOf("runner"), "a"))
	s.try(asking("app", 2), "a"+keptFromTwo, "a")
}

func TestCommandsAdoptTheLimitsOfARunningBerth(t *testing.T) {
	config, objects := defaults(), []object.Object{machine("a", 3)}
	config.KeepMax = "cpu=2"
	shared, err := begin(t, config, objects...).Share()
	reader := NewFixed(defaults().Policy, objects)
	_, adoptErr := reader.Adopt(shared)
	if d := reader.Decide(request(Predicate, runnerOf("runner"), "a")); err != nil || adoptErr != nil || d.RejectionOf(0) != nil {
		t.Error("the runner does not pass", err, adoptErr)
	}
}
