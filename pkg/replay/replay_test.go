package replay

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/object"
	"github.com/berth/berth/pkg/placement"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func playText(t *testing.T, recording io.Reader) (summary, error) {
	return Command{}.play(t.Context(), recording, func(string) {}, func(difference) {})
}

// A busyEngine takes random events and requests that leave holds and charges open.
type busyEngine struct {
	*engine.Engine
	random *rand.Rand
	// elapsed is the clock, which the recorder reads too.
	elapsed atomic.Int64
}

func newBusyEngine() *busyEngine {
	b := &busyEngine{random: rand.New(rand.NewPCG(1, 1))}
	policy := placement.Policy{DefaultDivisor: 1, Scoring: placement.Spread, CapacityLag: time.Second}
	b.Engine = engine.New(engine.Config{Policy: policy, Mode: engine.Live}, func() time.Time { return time.Unix(1e9, b.elapsed.Load()) })
	return b
}

func (b *busyEngine) sync() {
	b.Apply(engine.Sync([]object.Object{
		&object.StorageClass{Key: object.Key{Name: "standard"}, Provisioner: "topolvm.io", Default: true},
		&object.StorageClass{Key: object.Key{Name: "named"}, Provisioner: "topolvm.io", DeviceClass: "ssd"},
	})...)
}

func (b *busyEngine) step() {
	const unit = 4 << 20
	b.elapsed.Add(b.random.Int64N(int64(50 * time.Millisecond)))
	n, node := b.random.IntN(12), fmt.Sprint("node-", b.random.IntN(3))
	key, class := object.Key{Namespace: "default", Name: fmt.Sprint(n)}, []string{"standard", "named"}[n%2]
	pod := &object.Pod{
		Key: key, UID: key.Name, Volumes: []object.PodVolume{{Claim: key.Name}},
		Priority: int32(n % 3), Requests: object.Resources{MilliCPU: 1000}, JobRequests: []string{"cpu=2", "", "", ""}[n%4], Runner: fmt.Sprint(n - n%4),
	}
	claim := &object.Claim{Key: key, UID: key.Name, ClaimSpec: object.ClaimSpec{Class: &class, Size: 10 * unit}}
	volume := &object.Volume{Key: object.Key{Name: key.Name}, Class: class, Size: claim.Size, Node: node, Claim: key, ClaimUID: key.Name}
	change := engine.Change{Op: engine.Put, Object: claim}
	switch b.random.IntN(14) {
	case 0:
		free := []string{fmt.Sprint(unit * (30 + 10*b.random.IntN(4))), fmt.Sprint(unit * (30 + 10*b.random.IntN(4)))}
		change.Object = &object.Node{Key: object.Key{Name: node}, Allocatable: object.Resources{MilliCPU: 8000}, Capacity: map[string]string{
			"capacity.topolvm.io/ssd": free[0], "capacity.topolvm.io/hdd": free[1], "capacity.topolvm.io/00default": free[b.random.IntN(2)],
		}}
	case 1:
		claim.SelectedNode = node
	case 2:
		claim.SelectedNode, claim.Volume = node, volume.Name
	case 3:
		change.Op = engine.Delete
	case 4, 5:
		change.Object = pod
	case 6:
		placed := *pod
		placed.NodeName, change.Object = node, &placed
	case 7:
		change.Object = volume
	case 8, 9:
		change = engine.Change{Op: engine.Delete, Object: volume}
	case 10:
		volume.Claim, volume.ClaimUID, volume.Offer, change.Object = object.Key{}, "", &object.Offer{}, volume
	}
	b.Apply(change, engine.Change{Op: engine.Heartbeat})
	b.Decide(engine.Request{
		Verb: []engine.Verb{engine.Predicate, engine.Prioritize, engine.Preempt}[b.random.IntN(3)], Pod: pod,
		Nodes: []engine.Candidate{{Name: []byte("node-0")}, {Name: []byte("node-1")}, {Name: []byte("node-2")}},
	})
}

func expectExact(t *testing.T, path string) summary {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	s, err := playText(t, bytes.NewReader(content))
	if err != nil || s.Differences > 0 || s.CutAt > 0 {
		t.Errorf("%s: %+v, %v", path, s, err)
	}
	return s
}

func TestEachRotatedFileReplaysAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxSize = 128 << 10
		path, b := filepath.Join(t.TempDir(), "recording"), newBusyEngine()
		recorder, err := Record(b.Engine, path, maxSize, zap.NewNop())
		must(t, err)
		b.step()
		b.sync()
		for i := range 2000 {
			b.step()
			if synctest.Wait(); i%100 == 99 && i > 100 && expectExact(t, path+".1").Decisions == 0 {
				t.Error("a rotated file has no decisions")
			}
		}
		must(t, recorder.Close())
		files, _ := filepath.Glob(path + "*")
		for _, file := range files {
			expectExact(t, file)
			if info, _ := os.Stat(file); info.Size() > maxSize+4096 || info.Mode().Perm() != 0o600 {
				t.Errorf("%s has %d bytes and mode %v", file, info.Size(), info.Mode())
			}
		}
		if len(files) != 1+keptFiles || recorder.Dropped() != 0 {
			t.Errorf("files %v, %d steps dropped", files, recorder.Dropped())
		}
	})
}

func TestRecorderRecoversFromAFailingDiskAndAFullQueue(t *testing.T) {
	for name, fail := range map[string]func(*Recorder){
		"disk": func(r *Recorder) { _ = r.file.file.Close() },
		"queue": func(r *Recorder) {
			r.queued.Add(2 * queueNodes)
			time.AfterFunc(time.Second, func() { r.queued.Add(-2 * queueNodes) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path, b := filepath.Join(t.TempDir(), "recording"), newBusyEngine()
				recorder, err := Record(b.Engine, path, 1<<30, zap.NewNop())
				must(t, err)
				b.sync()
				synctest.Wait()
				fail(recorder)
				for range 1000 {
					b.step()
					time.Sleep(10 * time.Millisecond)
				}
				must(t, recorder.Close())
				if decisions := expectExact(t, path).Decisions; decisions < 400 || decisions == 1000 || recorder.Dropped() == 0 {
					t.Errorf("%d decisions were recorded and %d steps dropped", decisions, recorder.Dropped())
				}
			})
		})
	}
}

func TestRecordKeepsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	if _, err := Record(newBusyEngine().Engine, dir, 1<<20, zap.NewNop()); err == nil {
		t.Error("a folder was taken for a recording")
	}
	path := filepath.Join(dir, "recording")
	must(t, os.WriteFile(path, []byte("earlier"), 0o600))
	recorder, err := Record(newBusyEngine().Engine, path, 1<<20, zap.NewNop())
	must(t, err)
	must(t, recorder.Close())
	if kept, _ := os.ReadFile(path + ".1"); string(kept) != "earlier" {
		t.Errorf("the earlier file became %q", kept)
	}
}

// The file is a burst on a real kube-scheduler in format version 1. It must never be made anew.
func TestVersionOneRecording(t *testing.T) {
	const path = "testdata/version-1.jsonl"
	whole := expectExact(t, path)
	content, err := os.ReadFile(path)
	must(t, err)
	if decisions := bytes.Count(content, []byte(typeDecision)); whole.Decisions != decisions || decisions == 0 {
		t.Errorf("%d of %d decisions were replayed", whole.Decisions, decisions)
	}

	var out bytes.Buffer
	cut := filepath.Join(t.TempDir(), "cut")
	must(t, os.WriteFile(cut, content[:len(content)-20], 0o600))
	same, err := Command{Out: &out, Status: &out}.Run(t.Context(), cut)
	if want := fmt.Sprintf("cut off in line %d, and was replayed up to there.\n%d events", whole.Events, whole.Events-1); !same || err != nil || !strings.Contains(out.String(), want) {
		t.Errorf("got %v, %v, %q; want %q", same, err, out.String(), want)
	}
}

func TestHandWrittenSlipsAreNotSilent(t *testing.T) {
	var warnings []string
	recording := `{"time":"2026-01-01 12:00:00z","type":"local.berth.object.put","data":{"kind":"node"}}` + "\n" +
		`{"type":"local.berth.settings","data":{"scorng":"spread"}}`
	_, err := Command{}.play(t.Context(), strings.NewReader(recording), func(w string) { warnings = append(warnings, w) }, nil)
	must(t, err)
	if len(warnings) != 2 || !strings.Contains(warnings[0], "line 1: berth has no use") || !strings.Contains(warnings[1], "the nearest is scoring") {
		t.Errorf("the warnings are %q", warnings)
	}
}

const heartbeat = `{"type":"local.berth.heartbeat"}` + "\n"

var badLines = map[string]string{
	`{"type":"local.berth.object.put"`:                                                                            "not one JSON event",
	`{"data":{}}`:                                                                                                 "no type",
	`{"type":"local.berth.objet.put"}`:                                                                            `"local.berth.objet.put" is not`,
	`{"type":"local.berth.heartbeat","time":"noon"}`:                                                              "noon",
	`{"type":"local.berth.sync.end"}`:                                                                             "without local.berth.sync.begin",
	`{"type":"local.berth.settings","formatversion":3}`:                                                           "the format version is 3",
	`{"type":"local.berth.settings","data":{"mode":""}}`:                                                          "mode",
	`{"type":"local.berth.settings","data":{"scoring":"best"}}`:                                                   `"best" is not one of`,
	`{"type":"local.berth.ledger","data":{"holds":[{}]}}`:                                                         "empty or repeated",
	`{"type":"local.berth.decision","data":{"verb":"predicate"}}`:                                                 "a request and an answer",
	`{"type":"local.berth.decision","data":{"verb":"filter","request":{},"answer":{}}}`:                           `verb "filter"`,
	`{"type":"local.berth.decision","data":{"verb":"predicate","request":{},"answer":{}}}`:                        "request: the request has no Pod",
	`{"type":"local.berth.decision","data":{"verb":"predicate","request":{"Pod":{},"NodeNames":[]},"answer":{}}}`: "answer: it names no",
}

func TestBadLineIsNamedByItsNumber(t *testing.T) {
	for bad, want := range badLines {
		_, err := playText(t, strings.NewReader("\ufeff# a comment\r\n\r\n"+heartbeat+bad+"\n"+heartbeat))
		if err == nil || !strings.HasPrefix(err.Error(), "line 4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 4 and %q", bad, err, want)
		}
	}
	if _, err := playText(t, strings.NewReader("# nothing\n")); err == nil {
		t.Error("an empty recording passed")
	}
}

func TestMillionEventsInSteadyMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("this takes several seconds")
	}
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	var early, late uint64
	recording, w := io.Pipe()
	go func() {
		const claim = `{"time":%q,"type":"local.berth.object.%s","data":{"kind":"PersistentVolumeClaim","metadata":{"name":"%d",` +
			`"annotations":{"volume.kubernetes.io/selected-node":"node-%d"}},"spec":{"storageClassName":"ssd"}}}` + "\n"
		out := bufio.NewWriter(w)
		_, _ = fmt.Fprintln(out, `{"type":"local.berth.object.put","data":{"kind":"StorageClass","metadata":{"name":"ssd"},"provisioner":"topolvm.io"}}`)
		for i := range 500_000 {
			at := time.Unix(1e9+int64(i/100), 0).UTC().Format(time.RFC3339)
			_, _ = fmt.Fprintf(out, claim+claim, at, "put", i, i, at, "delete", i-1000, 0)
			if i == 10_000 {
				early = heap()
			}
		}
		late = heap()
		_ = w.CloseWithError(out.Flush())
	}()
	s, err := playText(t, recording)
	must(t, err)
	// The margin is for the bounded cache of strings, and is 4 bytes an event.
	if t.Logf("heap after 20,000 events: %d kB; after %d: %d kB", early>>10, s.Events, late>>10); s.Events <= 1e6 || late > early+4<<20 {
		t.Error("memory follows the file")
	}
}

// FuzzRecording checks that any file is either replayed or refused by a line's number.
func FuzzRecording(f *testing.F) {
	for bad := range badLines {
		f.Add([]byte(heartbeat + bad))
	}
	examples, _ := filepath.Glob("../../tests/recordings/*.jsonl")
	for _, example := range examples {
		content, _ := os.ReadFile(example)
		f.Add(content)
		f.Add(append([]byte(`{"type":"local.berth.ledger","data":{"holds":[{"claim":{"name":"x"},"class":"ssd","bytes":1,"nodes":["a"],"until":"2026-01-01T12:00:09Z"}],`+
			`"reservations":[{"claim":{"name":"y"},"class":"ssd","bytes":2,"node":"b"}],"banks":[{"node":"b","class":"ssd","bytes":1}]}}`+"\n"), content...))
	}
	f.Fuzz(func(t *testing.T, recording []byte) {
		if s, err := playText(t, bytes.NewReader(recording)); err != nil && s.Events > 0 && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("%v names no line", err)
		}
	})
}
