package settings

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/pkg/placement"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func sourcesOf(t *testing.T, file string, flags ...string) (Sources, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "berth.yaml")
	write(t, path, file)
	sources := AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError), Function)
	if err := sources.Flags.Parse(append(flags, "--config", path)); err != nil {
		t.Fatal(err)
	}
	return sources, path
}

func mustLoad(t *testing.T, file string, flags ...string) *Settings {
	t.Helper()
	sources, _ := sourcesOf(t, file, flags...)
	s, err := sources.Load()
	if err != nil {
		t.Fatalf("%q: %v", file, err)
	}
	return s
}

func TestFlagBeatsEnvironmentBeatsFileBeatsDefault(t *testing.T) {
	t.Setenv("BERTH_DEFAULT_DIVISOR", "3")
	t.Setenv("BERTH_DIVISORS", " ssd=5 , hdd: 10,")
	t.Setenv("BERTH_SCORING", "")
	t.Setenv("SCORINGS", "ssd:binpack")
	t.Setenv("USE_LEGACY", "false")
	t.Setenv(placement.SameNodeVariable, "true")
	s := mustLoad(t, "default-divisor: 2\ndivisors: {nvme: 1}\nscoring: spread", "--default-divisor=4")
	want := placement.Policy{
		DefaultDivisor: 4, Divisors: map[string]float64{"ssd": 5, "hdd": 10}, Scoring: placement.Spread,
		CapacityLag: 10 * time.Second, PolledCapacityLag: 3 * time.Minute, Legacy: true, SameNode: true,
	}
	if diff := cmp.Diff(want, s.Policy, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryKeyHasItsVariable(t *testing.T) {
	for i, k := range new(Settings).keys(environment{}) {
		t.Run(k.name, func(t *testing.T) {
			t.Setenv(variableOf(k.name), "\x01")
			s, err := Sources{}.Load()
			if err == nil && s.Values[i].Source != fromEnvironment || err != nil && !strings.Contains(err.Error(), k.name+" ("+variableOf(k.name)+")") {
				t.Errorf("%s was not read: %v", variableOf(k.name), err)
			}
		})
	}
}

func TestOverlayBeatsTheProcessUnlessEmpty(t *testing.T) {
	t.Setenv("BERTH_DEFAULT_DIVISOR", "bad")
	t.Setenv("BERTH_SCORING", "spread")
	t.Setenv("BERTH_POOLS", "")
	const odd = "a \"b\" `c` \\d\xff"
	s, err := Sources{Variables: map[string]string{"BERTH_DEFAULT_DIVISOR": "2", "BERTH_SCORING": "", "BERTH_POOLS": "a:b", "BERTH_RECORD": odd}}.Load()
	if err != nil || s.DefaultDivisor != 2 || s.Scoring != placement.Spread || s.Pools["a"] != "b" || s.Record != odd {
		t.Errorf("got %+v, %v", s, err)
	}
	_, err = Sources{Variables: map[string]string{"BERTH_FEED": "kafka"}}.Load()
	if err == nil || !strings.Contains(err.Error(), "(BERTH_DEFAULT_DIVISOR)") || !strings.Contains(err.Error(), "(BERTH_FEED)") {
		t.Errorf("got %v, want both faults", err)
	}
}

func TestListenFallsBackOnKnativesVariables(t *testing.T) {
	for _, step := range [][3]string{{"PORT", "", ":8000"}, {"PORT", "8080", ":8080"}, {"LISTEN_ADDRESS", "[::1]:1", "[::1]:1"}, {"BERTH_LISTEN", ":2", ":2"}} {
		t.Setenv(step[0], step[1])
		if got := mustLoad(t, "").Listen; got != step[2] {
			t.Errorf("with %s=%s, listen is %s", step[0], step[1], got)
		}
	}
}

const clean = "listen: localhost:9251\ndefault-divisor: 10\ndivisors:\n  ssd: 1.5\nscoring: binpack\n"

func typed() map[string]string {
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	return map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"comments":        "# berth\n---\n" + strings.ReplaceAll(clean, "\n", "  # why\n") + "---\n# nothing more\n",
		"tabs":            strings.ReplaceAll(clean, "  ", "\t"),
		"pasted":          strings.NewReplacer(": ", ":\u00a0", "10", "“10”").Replace(clean),
		"other spellings": "LISTEN: localhost:9251\ndefault_divisor: '10'\nDivisors: ssd=1.5\nScoring: BinPack\nrecord: off\nlease:\n",
		"JSON":            "// berth\n{\n\t\"listen\": \"localhost:9251\", // why\n\t\"defaultDivisor\": 1e1,\n\t\"divisors\": {\"ssd\":\"1.5\"},\"scoring\":\"binpack\",\n}",
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	want := mustLoad(t, clean)
	if want.Listen != "localhost:9251" || want.DefaultDivisor != 10 || want.Divisors["ssd"] != 1.5 {
		t.Fatalf("the clean file reads as %+v", want)
	}
	for name, file := range typed() {
		if diff := cmp.Diff(want, mustLoad(t, file), cmpopts.IgnoreUnexported(Settings{}), cmpopts.IgnoreFields(Settings{}, "Values")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

var faulty = map[string][]string{
	"default-divisor: 1\ndefaultDivisor: 2":                 {"default-divisor", "line 2", "already set on line 1"},
	"default-divisor: 010":                                  {"octal or decimal"},
	"default-divisor: 1,5":                                  {`"1,5" is ambiguous`},
	"{default-divisor: 1,5}":                                {`"5" stands alone`},
	"divisors: {ssd: 1,5}":                                  {`"5" has no value`},
	"divisors: ssd:1,ssd:2":                                 {`"ssd" is given twice`},
	"divisors: {a: 0, b: -1, c: .inf, d: NaN, e: 0x10}":     {`a: "0"`, `b: "-1"`, `c: ".inf"`, `d: "NaN"`, `e: "0x10"`},
	"divisors: [1]\nscoring: {a: b}\nfeed: kafka":           {"divisors", "not a list", "scoring", "not a map", `feed (`, `"kafka"`},
	"scoring: log2\n---\nscoring: spread":                   {"line 3: a second document"},
	"- scoring":                                             {"key: value"},
	"scoring: 'log2":                                        {"end of stream"},
	"listen: http://x:1\nlease: berth\nsink: ftp://x":       {"listen", "NAMESPACE/NAME", "not a URL"},
	"shadow-of: http://me:hunter2@x":                        {"me:xxxxx@x"},
	"capacity-lag: 10\nrecord-max-size: 1\nadvertise: :800": {"such as 10s", "such as 256Mi", "HOST:PORT"},
	"feed: sidecar\nevents-listen: :9252":                   {"needs events-token-file"},
	"feed: sidecar\nsnapshot: dump.json":                    {"replaces the feed"},
	"route-to: Second\nroute-pods: some\nroute-lease: x":    {"not a scheduler's name", "not one of needed, all, none", "NAMESPACE/NAME"},
	"webhook-listen: :9443":                                 {"tls-cert-file"},
}

func TestEveryFaultIsListed(t *testing.T) {
	for file, wants := range faulty {
		sources, _ := sourcesOf(t, file, "--default-divisor=2")
		_, err := sources.Load()
		for _, want := range wants {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", file, err, want)
			}
		}
	}
}

func TestUnknownNamesAreWarnings(t *testing.T) {
	for _, name := range []string{"BERTH_DIVISOR", "BERTH_PORT", "BERTH_SERVICE_HOST", "BERTH_PORT_80_TCP_ADDR", "BERTH_WEBHOOK_SERVICE_PORT_HTTPS"} {
		t.Setenv(name, "x")
	}
	t.Setenv(placement.SameNodeVariable, "TRUE")
	s := mustLoad(t, "scorng: spread\nuse-legacy: true")
	wants := []string{`"scorng" is ignored; the nearest is scoring`, "the nearest is the variable USE_LEGACY", `"TRUE", which leaves it off`, "the nearest is BERTH_DIVISORS"}
	if diff := cmp.Diff(wants, s.Warnings, cmp.Comparer(func(a, b string) bool { return strings.Contains(a, b) || strings.Contains(b, a) })); diff != "" {
		t.Error(diff)
	}
	if s.Legacy || s.SameNode {
		t.Errorf("an ignored name took effect: %+v", s.Policy)
	}
}

func TestReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sources, path := sourcesOf(t, clean)
		first, err := sources.Load()
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		outcomes := make(chan string, 10)
		go sources.Watch(ctx, first, func(s *Settings, err error) {
			if err != nil {
				outcomes <- err.Error()
			} else {
				outcomes <- fmt.Sprint(s.DefaultDivisor, " ", s.Listen, " ", s.Warnings, s.Headroom)
			}
		})
		expect := func(want string) {
			t.Helper()
			time.Sleep(5 * time.Second)
			if len(outcomes) != 1 {
				t.Fatalf("%d reloads, want one with %q", len(outcomes), want)
			}
			if got := <-outcomes; !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		write(t, path, "")
		time.Sleep(pollInterval * 3 / 2)
		write(t, path, "listen: :1\ndefault-divisor: 7")
		expect("7 localhost:9251 [listen has changed, which takes effect only after a restart]")
		write(t, path, "listen: localhost:9251\nheadroom: {fast: 20%}")
		expect("[] map[fast:20%]")
		write(t, path, "headroom: {fast: 120%}")
		expect("is over 100%")
		write(t, path, "default-divisor: 0")
		expect("bad settings")
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		expect("no such file")
		write(t, path, clean)
		expect("10 localhost:9251 []")
	})
}

// FuzzFile checks that whatever is accepted can be scored with.
func FuzzFile(f *testing.F) {
	for _, file := range typed() {
		f.Add([]byte(file))
	}
	for file := range faulty {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		s, err := Sources{Recorded: file}.Load()
		if err != nil {
			return
		}
		for class := range s.Divisors {
			if scale := s.Scale(class); !(scale.Divisor > 0) || math.IsInf(scale.Divisor, 0) || scale.Scoring == "" {
				t.Errorf("%q gives %+v", file, scale)
			}
		}
		if !(s.DefaultDivisor > 0) || s.CapacityLag <= 0 || s.Listen == "" {
			t.Errorf("%q gives %+v", file, s)
		}
	})
}

func TestSizesAndLag(t *testing.T) {
	s := mustLoad(t, "size-minimums: {xfs: 300Mi}\nsize-steps: {lvm: 1Gi}\ncapacity-lag: 10s", "--size-factors=mirror:2,thin:0")
	want := placement.Policy{
		DefaultDivisor: 1, Scoring: placement.Log2, CapacityLag: 10 * time.Second, SizeMinimums: map[string]uint64{"xfs": 300 << 20},
		SizeSteps: map[string]uint64{"lvm": 1 << 30}, SizeFactors: map[string]float64{"mirror": 2, "thin": 0},
	}
	if diff := cmp.Diff(want, s.Policy, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	_, err := Sources{Variables: map[string]string{"BERTH_SIZE_STEPS": "a:0", "BERTH_SIZE_FACTORS": "a:-1,b:NaN", "BERTH_SIZE_MINIMUMS": "a:big,b:300m,c:300"}}.Load()
	for _, fault := range []string{`"0" is not a size above 0`, `"-1" is not a number from 0 to 100`, `"NaN" is not`, "a: not a size", `"300m" is less`, `"300" is less`} {
		if err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
}

func TestDiskSettings(t *testing.T) {
	s := mustLoad(t, "disk-sizes: {path: 80 %}\ndrivers:\n  lvm: Reserves, heals", "--headroom=fast:50Gi,slow=12.5%")
	if got := fmt.Sprint(s.DiskSizes, s.Headroom, s.Drivers); got != "map[path:80 %] map[fast:50Gi slow:12.5%] map[lvm:reserves heals]" {
		t.Errorf("the settings are %s", got)
	}
	_, err := Sources{Variables: map[string]string{"BERTH_DISK_SIZES": "a:0,b:100,c:101%", "BERTH_HEADROOM": "d:-5%,e:20GB", "BERTH_DRIVERS": "f:thick"}}.Load()
	for _, fault := range []string{`a: "0" is not above 0`, `b: "100" is neither a size with a unit`, `c: "101%" is over 100%`,
		`d: "-5%" is not a percentage`, `e: "20GB" is neither`, `f: "thick" is not one of clones-anywhere`} {
		if err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("got %v, want %q", err, fault)
		}
	}
}
