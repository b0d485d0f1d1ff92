package placement

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

// MaxScore is the highest score that an extender may give.
const MaxScore = 10

// A Scoring turns a node's room into a score.
type Scoring string

// The scorings.
const (
	// Log2 is TopoLVM's documented formula.
	Log2 Scoring = "log2"
	// TopoLVM is what topolvm-scheduler answers: Log2, but at least 1 for any room.
	TopoLVM Scoring = "topolvm"
	// Spread favours the candidate with the most room.
	Spread Scoring = "spread"
	// Binpack favours the candidate with the least room.
	Binpack Scoring = "binpack"
)

// ParseScoring reads the name of a scoring in any letter case.
func ParseScoring(text string) (Scoring, error) {
	switch scoring := Scoring(strings.ToLower(text)); scoring {
	case Log2, TopoLVM, Spread, Binpack:
		return scoring, nil
	}
	return "", fmt.Errorf("%q is not one of log2, topolvm, spread, binpack", text)
}

// A Scale scores the room of one class among the candidates of one request.
type Scale struct {
	Scoring Scoring
	Divisor float64
	// Least and Most bound the candidates' room. Only Spread and Binpack read them.
	Least, Most uint64
}

// Score is between 0 and MaxScore.
func (s Scale) Score(room uint64) uint8 {
	switch s.Scoring {
	case Spread:
		return linear(Sub(room, s.Least), Sub(s.Most, s.Least))
	case Binpack:
		return linear(Sub(s.Most, room), Sub(s.Most, s.Least))
	case TopoLVM:
		return max(log2(room, s.Divisor), uint8(min(room, 1)))
	default:
		return log2(room, s.Divisor)
	}
}

// log2 uses Ilogb, which is floor(log2(x)) without rounding error just below a power of two.
func log2(room uint64, divisor float64) uint8 {
	return uint8(min(MaxScore, max(0, math.Ilogb(float64(room>>30)/divisor))))
}

func linear(part, whole uint64) uint8 {
	if part >= whole {
		return MaxScore
	}
	high, low := bits.Mul64(part, MaxScore)
	score, _ := bits.Div64(high, low, whole)
	return uint8(score)
}
