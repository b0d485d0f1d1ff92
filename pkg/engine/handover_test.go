package engine

import (
	"strings"
	"testing"
	"time"
)

func (s *scenario) takeOver(from *scenario) {
	s.Helper()
	data, err := from.HandOver()
	if err == nil {
		err = s.TakeOver(data)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func TestSuccessorCountsEachPromiseOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		ownerSaw, successorSaw bool
		roomOnB                uint64
	}{
		"neither has seen the claim's node": {false, false, 90},
		"the successor's feed is ahead":     {false, true, 100},
		"the successor's feed is behind":    {true, false, 100},
		"both have seen it":                 {true, true, 100},
	} {
		t.Run(name, func(t *testing.T) {
			// The successor has other ids for the nodes, and another time.
			owner, successor := begin(t, defaults(), ssd("a", 100), ssd("b", 100)), begin(t, defaults(), ssd("0", 1), ssd("a", 100), ssd("b", 100))
			successor.pass(time.Hour)
			pod, claim := owner.pending("app")
			successor.pending("app")
			owner.ask(pod, "a, b", "a", "b")
			if tc.ownerSaw {
				owner.put(selected(claim, "a"))
			}
			if tc.successorSaw {
				successor.put(selected(claim, "a"))
			}

			successor.takeOver(owner)
			successor.room("a", 90)
			successor.room("b", tc.roomOnB)
			successor.put(selected(claim, "a"))
			successor.room("a", 90)
			successor.room("b", 100)
		})
	}
}

func TestSuccessorHoldsCPUUntilThePodIsBound(t *testing.T) {
	owner, successor := begin(t, defaults(), machine("a", 4), machine("b", 4)), begin(t, defaults(), machine("a", 4), machine("b", 4))
	owner.try(runnerOf("first"), "a, b", "a", "b")
	successor.put(runnerOf("first"))
	successor.takeOver(owner)
	successor.try(runnerOf("second"), "Error: CPU or memory is promised to other pods: the runner needs cpu=1 and its job cpu=3", "a", "b")

	ahead := begin(t, defaults(), machine("a", 4), machine("b", 4), on(runnerOf("first"), "a"))
	ahead.takeOver(owner)
	ahead.try(runnerOf("second"), "a"+noRoomForJob+", b", "a", "b")
}

func TestSuccessorKnowsTheSizeOfADiskThatHasJustGotAVolume(t *testing.T) {
	owner := begin(t, defaults(), ssd("a", 100))
	claim, volume := owner.provision(claimOf("data", "ssd", 30))
	owner.put(ssd("a", 70))
	successor := begin(t, defaults(), ssd("a", 70), claim, volume)
	successor.room("a", 40)
	successor.takeOver(owner)
	successor.room("a", 70)
}

func TestSuccessorRefusesWhatItCannotTrust(t *testing.T) {
	owner := begin(t, defaults(), ssd("a", 100))
	pod, _ := owner.pending("app")
	owner.ask(pod, "a", "a")
	data, err := owner.HandOver()
	if err != nil {
		t.Fatal(err)
	}
	mirrored := defaults()
	mirrored.SizeFactors = map[string]float64{"ssd": 2}
	for name, tc := range map[string]struct {
		config Config
		data   string
	}{
		"other settings":   {mirrored, string(data)},
		"another's answer": {defaults(), `{}`},
		"an unnamed node":  {defaults(), strings.Replace(string(data), `"on":[1]`, `"on":[2]`, 1)},
	} {
		successor := begin(t, tc.config, ssd("a", 100))
		if successor.TakeOver([]byte(tc.data)) == nil || successor.Stats().Holds > 0 {
			t.Errorf("%s: the holds were taken", name)
		}
	}
}
