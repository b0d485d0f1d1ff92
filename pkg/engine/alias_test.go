package engine

import (
	"testing"
	"time"
)

type figures = map[string]uint64

// topolvm/topolvm#909
func TestNamedDeviceClassIgnoresTheDefaultOne(t *testing.T) {
	for _, setting := range []string{"", "ssd", "hdd"} {
		config := defaults()
		config.DefaultDeviceClass = setting
		s := begin(t, config, nodeWith("a", figures{"ssd": 50, "00default": 50}), nodeWith("b", figures{"hdd": 50, "00default": 50}),
			nodeWith("c", figures{"ssd": 50, "hdd": 5, "00default": 5}), topolvmClass("standard", ""), claimOf("plain", "standard", 10))
		pod, _ := s.pending("app")
		s.ask(pod, "a, b: no capacity annotation: ssd, c", "a", "b", "c")
		d := s.Decide(request(Predicate, dryRun("plain"), "a", "b", "c"))
		if d.RejectionOf(0) != nil || d.RejectionOf(1) != nil || d.RejectionOf(2) == nil {
			t.Errorf("with the setting %q, the default class is judged %+v", setting, d)
		}
	}
}

func TestDefaultDeviceClassIsRecognised(t *testing.T) {
	for name, tc := range map[string]struct {
		setting string
		node    figures
		// room is that of ssd, once a default claim of 10 has been sent to the node.
		room uint64
	}{
		"by its equal figure":         {"", figures{"ssd": 100, "hdd": 70, "00default": 100}, 90},
		"as another class":            {"ssd", figures{"ssd": 100, "hdd": 70, "00default": 70}, 100},
		"as a thin one":               {"", figures{"ssd": 100, "00default": 0}, 90},
		"as a full one":               {"ssd", figures{"ssd": 100, "hdd": 0, "00default": 0}, 100},
		"by the setting among equals": {"ssd", figures{"ssd": 100, "hdd": 100, "00default": 100}, 90},
		"by the setting alone":        {"ssd", figures{"ssd": 100}, 90},
		"not at all":                  {"", figures{"ssd": 100, "00default": 70}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			config := defaults()
			config.DefaultDeviceClass = tc.setting
			s := begin(t, config, nodeWith("a", tc.node), topolvmClass("standard", ""), selected(claimOf("data", "standard", 10), "a"))
			s.room("a", tc.room)
		})
	}
}

func TestWrongGuessOfTheDefaultClassStrandsNobodyAndIsCorrected(t *testing.T) {
	both := podOf("both", "named", "plain")
	s := begin(t, defaults(), nodeWith("a", figures{"ssd": 100, "hdd": 100, "00default": 100}), topolvmClass("standard", ""),
		claimOf("named", "hdd", 60), claimOf("plain", "standard", 60), both, claimOf("held", "standard", 5), podOf("holder", "held"))
	s.ask(both, "a", "a")
	s.remove(both)
	s.ask(podOf("holder", "held"), "a", "a")
	s.provision(claimOf("made", "standard", 10))
	s.put(selected(claimOf("unmade", "standard", 20), "a"))
	s.room("a", 100)

	s.put(nodeWith("a", figures{"ssd": 90, "hdd": 100, "00default": 90}))
	s.room("a", 65)
	s.pass(time.Minute)
	s.room("a", 70)
	s.put(both, claimOf("named", "ssd", 60))
	s.ask(both, "a: out of VG free space: ssd needs 120Gi", "a")
}
