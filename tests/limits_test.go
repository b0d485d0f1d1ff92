package tests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/berth/berth/tests/internal/cluster"
)

// open sends a request's head, and as much of its body as is given.
func open(t *testing.T, url string, declared int, body []byte) net.Conn {
	t.Helper()
	address, path, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := net.Dial("tcp", address)
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	Must(t, conn.SetDeadline(time.Now().Add(Patience)))
	_, err = fmt.Fprintf(conn, "POST /%s HTTP/1.1\r\nHost: berth\r\nContent-Length: %d\r\n\r\n%s", path, declared, body)
	Must(t, err)
	return conn
}

func expectAnswer(t *testing.T, conn net.Conn, status int, words string) {
	t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	Must(t, err)
	defer resp.Body.Close()
	if answer, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(answer), words) {
		t.Errorf("got %d %q, want %d %q", resp.StatusCode, answer, status, words)
	}
}

// The function runs with the shipped GOMEMLIMIT, and must stay under the shipped memory limit.
func TestLimitsUnderAMemoryCap(t *testing.T) {
	if Race() {
		t.Skip("the race detector multiplies memory, and the time to answer")
	}
	b := Serve(t, []string{"GOMEMLIMIT=800MiB"}, "--feed=sidecar")
	predicate, small := b.URL+"/predicate", WholeRequest(Pod{Annotated: SSD(5)}, two(1, 10))

	// No byte of these bodies is sent.
	expectAnswer(t, open(t, predicate, 256<<20+1, nil), 413, "limit of 256 MiB")
	expectAnswer(t, open(t, b.Sink, 16<<20+1, nil), 413, "limit of 16 MiB")
	for body, want := range map[string]string{
		`{"Pod":{},"NodeNames":[` + strings.Repeat(`"",`, 10<<20) + `""]}`: "400: the request has more than the limit of 20000 nodes",
		`{"Pod":` + strings.Repeat("[", 30<<20):                            "400: the JSON is nested deeper than the limit of 200",
	} {
		if _, err := Fetch(predicate, []byte(body)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	// Forty at once, of 4 MB of empty volumes, and then of the most that is decoded of the costliest kind.
	for field, count := range map[string]int{"volumes": 1_300_000, "topologySpreadConstraints": 120_000} {
		body := []byte(`{"Pod":{"spec":{"` + field + `":[` + strings.Repeat("{},", count) + `{}]}},"NodeNames":[]}`)
		var clients sync.WaitGroup
		for range 40 {
			clients.Go(func() {
				if _, err := Fetch(predicate, body); err != nil && !strings.Contains(err.Error(), "the limit of") {
					t.Errorf("%d empty %s: %v", count, field, err)
				}
			})
		}
		clients.Wait()
	}
	if runtime.GOOS == "linux" {
		t.Logf("peak memory after the costly pods %.0f MiB", b.Function.Memory("VmHWM"))
	}

	// Clients that declare much and send little keep nobody out, and are cut off.
	var slow []net.Conn
	for range 200 {
		slow = append(slow, open(t, predicate, 200<<20, small))
	}
	_, err := Fetch(predicate, small)
	Must(t, err)
	for _, conn := range slow[:100] {
		conn.Close()
	}
	for _, conn := range slow[100:] {
		expectAnswer(t, conn, 200, "did not arrive within the limit of 3 s")
	}

	// 5,000 Nodes of 11 kB, which topolvm-scheduler refuses, eight at a time. One client never reads its answer.
	large := WholeRequest(Pod{Annotated: SSD(5)}, Nodes(5000, Node{Disk: SSD(10), Padded: true}, nil))
	equal(t, "the request is 55 MB", len(large) >= 55e6, true)
	nodes := large[bytes.Index(large, []byte(`"items":[`)) : len(large)-len(`},"NodeNames":null}`)]
	answer, err := Fetch(predicate, large)
	Must(t, err)
	equal(t, "the Nodes come back byte for byte", bytes.Contains(answer, nodes), true)
	for round := range 4 {
		var clients sync.WaitGroup
		for client := range 8 {
			if round == 3 && client == 0 {
				open(t, predicate, len(large), large)
				continue
			}
			clients.Go(func() {
				if _, err := Fetch(predicate, large); err != nil {
					t.Error(err)
				}
			})
		}
		clients.Wait()
	}

	// Past the budget, a request is refused before its body is read.
	Eventually(t, func() error {
		first, second := open(t, predicate, 220<<20, large), open(t, predicate, 220<<20, large)
		defer first.Close()
		defer second.Close()
		resp, err := http.ReadResponse(bufio.NewReader(open(t, predicate, 100<<20, nil)), nil)
		Must(t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusServiceUnavailable {
			return fmt.Errorf("got %d, want 503", resp.StatusCode)
		}
		return nil
	})
	_, err = Fetch(predicate, small)
	Must(t, err)
	if runtime.GOOS == "linux" {
		peak := b.Function.Memory("VmHWM")
		if t.Logf("peak memory %.0f MiB", peak); peak > 1024 {
			t.Error("the function would have been killed")
		}
	}
}

func TestStopFinishesWhatIsBeingAnswered(t *testing.T) {
	t.Parallel()
	b := Serve(t, nil)
	body := WholeRequest(Pod{Annotated: SSD(5)}, two(1, 10))
	conn := open(t, b.URL+"/predicate", len(body), body[:10])
	WaitOK(t, b.URL+"/status")
	time.Sleep(100 * time.Millisecond)
	b.Function.Signal(syscall.SIGTERM)
	Eventually(t, func() error {
		if _, err := Fetch(b.URL+"/health/readiness", nil); err == nil {
			return errors.New("still ready")
		}
		return nil
	})
	_, err := conn.Write(body[10:])
	Must(t, err)
	expectAnswer(t, conn, 200, "out of VG free space")
	b.Function.WaitSuccess()
}
