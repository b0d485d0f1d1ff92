package placement

import (
	"math"
	"math/big"
	"testing"
)

const gib = 1 << 30

// documented is min(10, max(0, floor(log2((room >> 30) / divisor)))), in exact arithmetic after the division.
func documented(room uint64, divisor float64) (score uint8) {
	quotient := big.NewFloat(float64(room>>30) / divisor)
	for score < 10 && quotient.Cmp(big.NewFloat(float64(uint64(2)<<score))) >= 0 {
		score++
	}
	return score
}

func TestLog2AtItsEdges(t *testing.T) {
	rooms := []uint64{0, math.MaxUint64}
	for power := range 64 {
		rooms = append(rooms, 1<<power-1, 1<<power, 3<<power)
	}
	for _, divisor := range []float64{1, 2, 3, 10, 0.5, 0.1, 0.75, 1.5, 1.0000000000000002, 1e-300, 5e-324, 1e300} {
		for _, room := range rooms {
			want := documented(room, divisor)
			if got := (Scale{Scoring: Log2, Divisor: divisor}).Score(room); got != want {
				t.Errorf("log2 of %d by %v = %d, want %d", room, divisor, got, want)
			}
			if room > 0 {
				want = max(1, want)
			}
			if got := (Scale{Scoring: TopoLVM, Divisor: divisor}).Score(room); got != want {
				t.Errorf("topolvm of %d by %v = %d, want %d", room, divisor, got, want)
			}
		}
	}
}

func TestScores(t *testing.T) {
	for _, tc := range []struct {
		scale Scale
		room  uint64
		want  uint8
	}{
		{Scale{Scoring: Log2, Divisor: 1}, 2*gib - 1, 0},
		{Scale{Scoring: Log2, Divisor: 1}, 2 * gib, 1},
		{Scale{Scoring: Log2, Divisor: 1}, 1024*gib - 1, 9},
		{Scale{Scoring: Log2, Divisor: 0.25}, gib, 2},
		{Scale{Scoring: Spread, Least: 2 << 40, Most: 14 << 40}, 2 << 40, 0},
		{Scale{Scoring: Spread, Least: 2 << 40, Most: 14 << 40}, 8 << 40, 5},
		{Scale{Scoring: Spread, Least: 2 << 40, Most: 14 << 40}, 14<<40 - 1, 9},
		{Scale{Scoring: Spread, Least: 7, Most: 7}, 7, 10},
		{Scale{Scoring: Spread, Most: math.MaxUint64}, math.MaxUint64 - 1, 9},
		{Scale{Scoring: Binpack, Least: 10, Most: 110}, 10, 10},
		{Scale{Scoring: Binpack, Least: 10, Most: 110}, 11, 9},
		{Scale{Scoring: Binpack, Least: 10, Most: 110}, 110, 0},
		{Scale{Scoring: Binpack, Least: 7, Most: 7}, 7, 10},
	} {
		if got := tc.scale.Score(tc.room); got != tc.want {
			t.Errorf("%+v scores %d as %d, want %d", tc.scale, tc.room, got, tc.want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "18446744073709551615": math.MaxUint64, "10Gi": 10 * gib, "1.5Ki": 1536, "1G": 1e9, "1e3": 1000, "100m": 1, "+7": 7,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", " 1", "-1", "-1Gi", "10GB", "0x10", "NaN", "18446744073709551616", "1e999999999", "1e-999999999", "Gi", "."} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, want an error", text, got)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for size, want := range map[uint64]string{0: "0", 1000: "1000", 1024: "1Ki", 100 * gib: "100Gi", 1792 * gib: "1.75Ti", math.MaxUint64: "16Ei"} {
		if got := FormatSize(size); got != want {
			t.Errorf("FormatSize(%d) = %s, want %s", size, got, want)
		}
	}
}

func TestArithmeticSaturates(t *testing.T) {
	top := Figure{math.MaxUint64, Known}
	if Add(math.MaxUint64-1, 2) != math.MaxUint64 || Sub(1, 2) != 0 || top.Fit(2, math.MaxUint64-1) != Promised || top.Fit(math.MaxUint64, 0) != Fits {
		t.Error("a sum wrapped around")
	}
}

func TestSameNode(t *testing.T) {
	for _, tc := range []struct {
		annotation string
		runner     *string
		fallback   bool
		want       Affinity
		warnings   int
	}{
		{"", nil, false, Off, 0},
		{"", nil, true, Preferred, 0},
		{"", new("true"), false, Preferred, 0},
		{"", new("false"), true, Off, 0},
		{"", new(""), true, Off, 0},
		{"", new("TRUE"), true, Off, 1},
		{"", new("true "), false, Off, 1},
		{"off", new("true"), true, Off, 0},
		{"required", new("1"), false, Required, 0},
		{"Required", new("true"), false, Preferred, 1},
	} {
		if got, warnings := SameNode(tc.annotation, tc.runner, tc.fallback); got != tc.want || len(warnings) != tc.warnings {
			t.Errorf("%+v: got %s and %q", tc, got, warnings)
		}
	}
}
