package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/server"
)

const configKey = "config"

// Sources is where settings are read from. The zero value reads the process's
// environment and the file that BERTH_CONFIG names.
type Sources struct {
	// Flags is a set that AddFlags has added to.
	Flags *pflag.FlagSet
	// Variables are laid over the process's environment.
	Variables map[string]string
	// Recorded is the settings of a recording, which only the defaults do not beat.
	Recorded []byte
}

// AddFlags adds --config and a flag for each setting in the scope.
func AddFlags(flags *pflag.FlagSet, scope Scope) Sources {
	flags.String(configKey, "", "settings `file`, YAML or JSON")
	for _, k := range new(Settings).keys(environment{}) {
		if !k.foreign() && (scope&Function != 0 || k.scope&scope != 0) {
			flags.String(k.name, k.fallback, k.usage)
		}
	}
	return Sources{Flags: flags}
}

// Load reads and checks all settings. Its error lists every fault, one a line.
func (src Sources) Load() (*Settings, error) {
	var env environment
	if err := envconfig.Process("", &env); err != nil {
		return nil, err
	}
	env.ListenAddress, env.Port = cmp.Or(src.Variables["LISTEN_ADDRESS"], env.ListenAddress), cmp.Or(src.Variables["PORT"], env.Port)

	s := &Settings{file: cmp.Or(src.Variables[variableOf(configKey)], env.Config)}
	l := loader{Settings: s, keys: s.keys(env)}
	s.Values = make([]Value, len(l.keys))
	if text, given := src.flag(configKey); given {
		s.file = text
	}
	l.readDocument(src.Recorded, fromRecording, "the recording's settings")
	if s.file != "" {
		var err error
		if s.content, err = os.ReadFile(s.file); err != nil {
			l.fault(configKey, err)
		}
		l.readDocument(s.content, fromFile, strconv.Quote(s.file))
	}
	l.readEnvironment(src.Variables)
	l.warnOfUnknownVariables(src.Variables)
	for i, k := range l.keys {
		if text, given := src.flag(k.name); given {
			l.set(i, value{text: strings.TrimSpace(text)}, fromFlag, "--"+k.name)
		}
		if s.Values[i].Source == "" {
			l.set(i, value{text: k.fallback}, FromDefault, "LISTEN_ADDRESS or PORT") // No other default can be bad.
		}
	}
	if slices.ContainsFunc(s.Values, func(v Value) bool { return v.Key == lagKey && v.Source == FromDefault }) {
		s.PolledCapacityLag = polledLag
	}
	l.checkTogether()
	if len(l.faults) > 0 {
		return nil, errors.New("bad settings:\n  " + strings.Join(slices.Concat(l.faults, s.Warnings), "\n  "))
	}
	return s, nil
}

func (src Sources) flag(name string) (text string, given bool) {
	if src.Flags == nil || !src.Flags.Changed(name) {
		return "", false
	}
	return src.Flags.Lookup(name).Value.String(), true
}

// A loader lays the sources over each other, weakest first. A value is checked even if it is then overridden.
type loader struct {
	*Settings
	keys   []key
	faults []string
}

func (l *loader) fault(where string, err error) {
	for cause := range strings.SplitSeq(err.Error(), "\n") {
		l.faults = append(l.faults, where+": "+cause)
	}
}

func (l *loader) set(i int, v value, source Source, where string) {
	plain, err := l.keys[i].set(v)
	if err != nil {
		l.fault(l.keys[i].name+" ("+where+")", err)
	}
	l.Values[i] = Value{l.keys[i].name, plain, source}
}

// squash makes default-divisor, default_divisor and DefaultDivisor the same.
func squash(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Pd, r) || r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func (l *loader) readDocument(content []byte, source Source, name string) {
	lines, err := readFile(content)
	if err != nil {
		l.fault(name, err)
	}
	firstLine := map[int]int{}
	for _, line := range lines {
		where := fmt.Sprintf("%s line %d", name, line.number)
		i := slices.IndexFunc(l.keys, func(k key) bool {
			return squash(k.name) == squash(line.key) && (!k.foreign() || source == fromRecording)
		})
		first, repeated := firstLine[i]
		firstLine[i] = line.number
		switch {
		case i < 0 && line.empty && decimal.MatchString(line.key):
			l.fault(where, fmt.Errorf("%q stands alone after a comma: write a decimal with a point", line.key))
		case i < 0:
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s: unknown key %.64q is ignored; the nearest is %s", where, line.key, l.nearest(line.key, source)))
		case repeated:
			l.fault(l.keys[i].name+" ("+where+")", fmt.Errorf("it is already set on line %d", first))
		case line.err != nil:
			l.fault(l.keys[i].name+" ("+where+")", line.err)
		case !line.empty:
			l.set(i, line.value, source, where)
		}
	}
}

// nearest is the real name closest to an unknown one, spelled as the source has it.
func (l *loader) nearest(unknown string, source Source) string {
	unknown = squash(unknown[:min(len(unknown), 64)])
	keys := l.keys
	if source == fromEnvironment {
		keys = append(slices.Clip(keys), key{name: configKey})
	}
	k := slices.MinFunc(keys, func(a, b key) int {
		return levenshtein.ComputeDistance(unknown, squash(a.name)) - levenshtein.ComputeDistance(unknown, squash(b.name))
	})
	switch {
	case source == fromEnvironment:
		return variableOf(k.name)
	case k.foreign() && source == fromFile:
		return "the variable " + variableOf(k.name)
	}
	return k.name
}

func (l *loader) checkTogether() {
	if l.Snapshot != "" && l.Feed != FeedNone && l.Feed != "" {
		l.chooseSnapshotOrFeed()
	}
	if l.Feed == FeedSidecar && l.EventsTokenFile == "" && l.EventsListen != "" && !server.IsLoopback(l.EventsListen) {
		l.fault("events-listen", fmt.Errorf("%q is not loopback, so it needs events-token-file", l.EventsListen))
	}
	if l.Autoscaler != "" && l.PlaceholderNamespace == "" {
		l.fault("autoscaler", errors.New("it needs placeholder-namespace"))
	}
	if l.RouteJobsTo != "" && l.RouteTo == "" {
		l.fault("route-jobs-to", errors.New("it needs route-to"))
	}
	if l.WebhookListen != "" && (l.TLSCertFile == "" || l.TLSKeyFile == "") {
		l.fault("webhook-listen", errors.New("it needs both tls-cert-file and tls-key-file"))
	}
}

// chooseSnapshotOrFeed lets the stronger source win, so that --snapshot works with a file that names a feed.
func (l *loader) chooseSnapshotOrFeed() {
	find := func(key string) (*Value, int) {
		v := &l.Values[slices.IndexFunc(l.Values, func(v Value) bool { return v.Key == key })]
		return v, slices.Index([]Source{fromRecording, fromFile, fromEnvironment, fromFlag}, v.Source)
	}
	snapshot, snapshotRank := find("snapshot")
	feed, feedRank := find("feed")
	switch {
	case snapshotRank > feedRank:
		l.Feed, feed.Value, feed.Source = FeedNone, string(FeedNone), snapshot.Source
	case snapshotRank < feedRank:
		l.Snapshot, snapshot.Value, snapshot.Source = "", "", feed.Source
	default:
		l.fault("snapshot", fmt.Errorf("it replaces the feed, but feed is %s: drop one of them", l.Feed))
	}
}
