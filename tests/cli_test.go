package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/berth/berth/tests/internal/cluster"
)

const sample = "../pkg/inspect/sample.yaml"

// fits checks what holds for all output to a pipe: 100 columns, and no escape sequences.
func fits(t *testing.T, outcome Outcome) Outcome {
	t.Helper()
	for line := range strings.Lines(outcome.Stdout) {
		if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 100 {
			t.Errorf("wider than 100 columns: %s", line)
		}
	}
	if strings.Contains(outcome.Stdout+outcome.Stderr, "\x1b") {
		t.Errorf("an escape sequence was printed: %q", outcome)
	}
	return outcome
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	root := fits(t, Run(t, "--help").Expect(t, 0, "Examples: berth"))
	commands := regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`).FindAllStringSubmatch(root.Stdout, -1)
	equal(t, "commands", len(commands), 18)
	for _, command := range append(commands, []string{"", "config check"}) {
		if command[1] != "help" {
			fits(t, Run(t, append(strings.Fields(command[1]), "--help")...).Expect(t, 0, "Examples: berth "+command[1]))
		}
	}
}

func TestBadUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	bad := WriteFile(t, "berth.yaml", "default-divisor: 010\ndivisors: {ssd: -1}\nscorng: spread\n")
	taken := strings.TrimPrefix(Serve(t, nil).URL, "http://")
	for _, tc := range []struct{ args, want []string }{
		{[]string{"--config=" + bad}, []string{"default-divisor", "line 1", "octal", `ssd: "-1"`, "the nearest is scoring"}},
		{[]string{"sidecar", "--config=" + bad}, []string{"default-divisor"}},
		{[]string{"config", "check", "--config=missing.yaml"}, []string{"missing.yaml", "no such file"}},
		{[]string{"serve", "--listen", taken}, []string{"listen:", "address already in use"}},
		{[]string{"serve", "--snapshot", bad}, []string{"has no kind"}},
		{[]string{"sidecar"}, []string{"no cluster is configured"}},
		{[]string{"nodse"}, []string{"Did you mean this? nodes"}},
		{[]string{"config", "chekc"}, []string{"unknown command"}},
		{[]string{"nodes", "-o", "xml"}, []string{"text or json"}},
		{[]string{"explain"}, []string{"[NAMESPACE/]POD"}},
		{[]string{"replay", "missing\x1b[2J"}, []string{"no such file"}},
		{[]string{"scheduler-config", "--url=http://127.0.0.1", "--every-pod", "--compat"}, []string{"do not combine"}},
		{[]string{"serve", "--listen=127.0.0.1:0", "--webhook-listen=127.0.0.1:0", "--tls-cert-file=a", "--tls-key-file=b", "--route-to=a", "--route-lease=a/a"}, []string{"route-lease", "set feed"}},
		{[]string{"scheduler-config"}, []string{`"url" not set`}},
		{[]string{"scheduler-config", "--url=berth:80"}, []string{"is not a URL"}},
		{[]string{"scheduler-config", "--url=http://127.0.0.1", "--scheduler-name=default-scheduler"}, []string{"could not start"}},
	} {
		fits(t, Run(t, tc.args...).Expect(t, 2, tc.want...))
	}
}

func TestConfigCheck(t *testing.T) {
	t.Parallel()
	config := WriteFile(t, "berth.yaml", "feed: sidecar\ndefaultDivisor: '10'\nscoring: spread\ndivisors: {fast: 2, sdd: 3}\n")
	check := func(flags ...string) Outcome {
		return fits(t, Command{Args: append([]string{Binary(t), "config", "check"}, flags...), Env: []string{"BERTH_CONFIG=" + config, "BERTH_SCORING=binpack"}}.Run(t))
	}
	check("--capacity-lag=1m").Expect(t, 0, "default-divisor file 10", "scoring environment binpack", "capacity-lag flag 1m0s", "listen default :8000")
	check("--snapshot", sample, "--size-factors=ssd:2").Expect(t, 1, "size-factors: there is no StorageClass ssd")
	check("--snapshot", sample).Expect(t, 1, "divisors: no node has class sdd; they have fast, ssd")
	check("--snapshot", sample, "--new-node-disks", "sdd:130Gi").Expect(t, 1, "new-node-disks: there is no StorageClass sdd")
	check("-o", "json").Expect(t, 0, `"key": "feed", "value": "sidecar", "source": "file"`)
}

func TestNamesInASnapshotStayText(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 250)
	dump := WriteFile(t, "dump.json", `[
		{"kind":"Node","metadata":{"name":"a\u001b[2J\n`+long+`","annotations":{"capacity.topolvm.io/\u001b]0;ssd":"5Gi"}}},
		{"kind":"Pod","metadata":{"name":"p","annotations":{"capacity.topolvm.io/\u001b]0;ssd":"9Gi"}}}]`)
	fits(t, Run(t, "nodes", "--snapshot", dump).Expect(t, 0, `a\x1b[2J\n`))
	fits(t, Run(t, "explain", "p", "--snapshot", dump).Expect(t, 1, `\x1b]0;ssd needs 9Gi`))
}

func TestDemoKeepsServing(t *testing.T) {
	t.Parallel()
	fits(t, Run(t, "demo").Expect(t, 0, "sent to a full node 6 0", "node-b 10"))
	address := FreeAddress(t)
	demo := Spawn(t, nil, Binary(t), "demo", "--listen", address)
	WaitOK(t, "http://"+address+"/health/readiness")
	result, err := (&Berth{URL: "http://" + address}).Predicate(Pod{Annotated: SSD(100)}, "node-a", "node-c", "node-d")
	Must(t, err)
	equal(t, "passing nodes", *result.NodeNames, []string{"node-d"})
	demo.Stop()
}

// A console block in the docs is run from the repository's root, and must print what it shows.
// A line of "..." stands for any lines.
func TestDocsShowWhatCommandsPrint(t *testing.T) {
	t.Parallel()
	ran := 0
	for file, content := range docs(t) {
		for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(content, -1) {
			for _, run := range strings.Split("\n"+block[1], "\n$ ")[1:] {
				line, shown, _ := strings.Cut(run, "\n")
				line = strings.Replace(line, "go run ./cmd/berth", "berth", 1)
				got := fits(t, Command{Args: append([]string{Binary(t)}, strings.Fields(line)[1:]...), Dir: ".."}.Run(t))
				pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimRight(shown, "\n")+"\n"), "\\.\\.\\.\n", "(?:.*\n)*")
				if !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(got.Stdout) {
					t.Errorf("%s: %s printed:\n%v", file, line, got)
				}
				ran++
			}
		}
	}
	equal(t, "commands were run", ran >= 5, true)
}

// The other commands in the docs need a cluster. Their flags, at least, must exist.
func TestDocsUseRealFlags(t *testing.T) {
	t.Parallel()
	for _, content := range docs(t) {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(content, "\\\n", ""), -1) {
			for _, command := range regexp.MustCompile(`(?m)^berth ([^>#\n]*)`).FindAllStringSubmatch(block[1], -1) {
				Run(t, append(strings.Fields(command[1]), "--help")...).Expect(t, 0)
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	t.Parallel()
	flags := regexp.MustCompile(`(?m)^      --([a-z-]+)`).FindAllStringSubmatch(Run(t, "serve", "--help").Stdout, -1)
	equal(t, "flags were found", len(flags) > 20, true)
	for _, flag := range flags {
		equal(t, flag[1]+" is documented", regexp.MustCompile("`(--)?"+flag[1]+"`").MatchString(docs(t)["../docs/settings.md"]), true)
	}
}

func docs(t *testing.T) map[string]string {
	t.Helper()
	files, err := filepath.Glob("../docs/*.md")
	Must(t, err)
	contents := map[string]string{}
	for _, file := range append(files, "../README.md") {
		content, err := os.ReadFile(file)
		Must(t, err)
		contents[file] = string(content)
	}
	return contents
}

func TestManualIsShortAndItsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, words := docs(t), 0
	for file, content := range pages {
		words += len(strings.Fields(content))
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(content, -1) {
			target := file
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(file), link[1])
			}
			headings := strings.NewReplacer("`", "", ",", "", "'", "", " ", "-").Replace(strings.ToLower(pages[target]))
			if _, err := os.Stat(target); err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", file, link[0])
			}
		}
	}
	if words > 20_000 {
		t.Errorf("the manual has %d words", words)
	}
}
