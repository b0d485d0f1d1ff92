package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/berth/berth"
	"github.com/berth/berth/function"
	"github.com/berth/berth/pkg/events"
	"github.com/berth/berth/pkg/object"
	. "github.com/berth/berth/tests/internal/cluster"
)

// An inProcess is the function without a network before it, fed over loopback. Its time is berth's own.
type inProcess struct {
	testing.TB
	*function.Function
	nodes  []Node
	sink   events.Sink
	stream *events.Stream
	answer bytes.Buffer
}

func startInProcess(tb testing.TB, count int) *inProcess {
	address := FreeAddress(tb)
	p := &inProcess{TB: tb, Function: berth.New(), nodes: fleet(count), stream: events.NewStream("bench")}
	Must(tb, p.Start(tb.Context(), map[string]string{"BERTH_FEED": "sidecar", "BERTH_EVENTS_LISTEN": address, "BERTH_LOG_LEVEL": "error"}))
	tb.Cleanup(func() { Must(tb, p.Stop(context.WithoutCancel(tb.Context()))) })
	var err error
	p.sink, err = events.NewSender("http://"+address+"/events", "")
	Must(tb, err)
	p.send(p.stream.Next(events.SyncBegin, nil), p.put(&object.StorageClass{Key: object.Key{Name: "ssd"}, Provisioner: "topolvm.io", DeviceClass: "ssd"}))
	var state []event.Event
	for _, node := range p.nodes {
		state = append(state, p.put(figure(node.Name, node.Disk["ssd"])))
	}
	p.send(append(state, p.stream.Next(events.SyncEnd, nil))...)
	return p
}

func figure(node string, gib int64) *object.Node {
	return &object.Node{Key: object.Key{Name: node}, Capacity: map[string]string{"capacity.topolvm.io/ssd": fmt.Sprint(gib * GiB)}}
}

func (p *inProcess) put(o object.Object) event.Event {
	return p.stream.Next(events.ObjectPut, object.Encode(o))
}

func (p *inProcess) send(batch ...event.Event) {
	if _, err := p.sink(p.Context(), batch); err != nil {
		p.Error(err)
	}
}

// call fails unless the answer has the given text.
func (p *inProcess) call(route string, body []byte, want string) time.Duration {
	p.answer.Reset()
	req, answer := httptest.NewRequest(http.MethodPost, route, bytes.NewReader(body)), &httptest.ResponseRecorder{Body: &p.answer}
	started := time.Now()
	p.Handle(answer, req)
	took := time.Since(started)
	if !bytes.Contains(p.answer.Bytes(), []byte(want)) {
		p.Fatalf("%s answered %.300s, want %s", route, p.answer.Bytes(), want)
	}
	return took
}

func (p *inProcess) pair(body []byte) time.Duration {
	return p.call("/predicate", body, `"node-7"`) + p.call("/prioritize", body, `{"Host":"node-7","Score":8}`)
}

func claimOf(name, node string) *object.Claim {
	return &object.Claim{Key: object.Key{Namespace: "default", Name: name}, SelectedNode: node, ClaimSpec: object.ClaimSpec{Class: new("ssd"), Size: 1 << 20}}
}

// pending adds a pod with a small claim, and returns a request for it that holds on every node.
func (p *inProcess) pending(name string) []byte {
	pod := &object.Pod{Key: object.Key{Namespace: "default", Name: name}, UID: name, Volumes: []object.PodVolume{{Claim: name}}}
	p.send(p.put(claimOf(name, "")), p.put(pod))
	names, _ := json.Marshal(namesOf(p.nodes))
	return fmt.Appendf(nil, `{"Pod":%s,"NodeNames":%s}`, object.Encode(pod), names)
}

func BenchmarkHandle(b *testing.B) {
	for _, count := range []int{100, 500, 5000} {
		p, pod := startInProcess(b, count), Pod{Annotated: SSD(200)}
		for i, body := range [][]byte{Request(pod, namesOf(p.nodes)...), WholeRequest(pod, p.nodes)} {
			b.Run(fmt.Sprintf("%s/%d", []string{"names", "whole"}[i], count), func(b *testing.B) {
				p.TB = b
				p.send(p.stream.Next(events.Heartbeat, nil))
				b.ReportAllocs()
				for b.Loop() {
					p.pair(body)
				}
			})
		}
	}
}

func TestNamesAllocateNothingPerNode(t *testing.T) {
	if Race() {
		t.Skip("under the race detector sync.Pool drops its items")
	}
	allocations := func(count int) float64 {
		p := startInProcess(t, count)
		holding, rejected := p.pending("app"), Request(Pod{Annotated: SSD(200)}, namesOf(p.nodes)...)
		// The count is the whole process's, so the least of several leaves out the plan that is made every few seconds.
		least := math.Inf(1)
		for range 5 {
			least = min(least, testing.AllocsPerRun(20, func() { p.pair(holding); p.pair(rejected) }))
		}
		return least
	}
	// A few slices grow by doubling.
	if few, many := allocations(100), allocations(5000); many > few+20 {
		t.Errorf("%v allocations for 100 nodes, but %v for 5,000", few, many)
	}
}

// sample times calls at about the rate of a busy kube-scheduler.
func (p *inProcess) sample(body []byte, pairs int) (times []time.Duration) {
	for range pairs {
		times = append(times, p.call("/predicate", body, `"node-7"`), p.call("/prioritize", body, `"Host":"node-7"`))
		time.Sleep(2 * time.Millisecond)
	}
	return times
}

// churn sends 1,000 events a second, one to a request, and keeps as many promises open as there were.
func (p *inProcess) churn(stop <-chan struct{}) (sent int) {
	for started := time.Now(); ; sent++ {
		select {
		case <-stop:
			return sent
		case <-time.After(time.Until(started.Add(time.Duration(sent) * time.Millisecond))):
		}
		node := p.nodes[sent*13%len(p.nodes)]
		switch sent % 3 {
		case 0:
			p.send(p.put(figure(node.Name, node.Disk["ssd"]+int64(sent))))
		case 1:
			p.send(p.put(claimOf(fmt.Sprint("reserved-", sent%500), node.Name)))
		case 2:
			p.send(p.put(&object.Pod{Key: object.Key{Namespace: "default", Name: fmt.Sprint("placed-", sent)}, NodeName: node.Name}))
		}
	}
}

func BenchmarkRatioTail(b *testing.B) {
	var quiet, busy, rates []float64
	for range 5 {
		p := startInProcess(b, 5000)
		body := p.pending("app")
		quiet = append(quiet, ms(quantile(p.sample(body, 1000), 0.99)))

		for i := range 500 {
			p.call("/predicate", p.pending(fmt.Sprint("held-", i)), `"node-7"`)
			p.send(p.put(claimOf(fmt.Sprint("reserved-", i), p.nodes[i].Name)))
		}
		var churning sync.WaitGroup
		stop, started := make(chan struct{}), time.Now()
		churning.Go(func() { rates = append(rates, float64(p.churn(stop))/time.Since(started).Seconds()) })
		busy = append(busy, ms(quantile(p.sample(body, 1000), 0.99)))
		close(stop)
		churning.Wait()

		metrics := httptest.NewRecorder()
		p.Handle(metrics, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		if !bytes.Contains(metrics.Body.Bytes(), []byte(`berth_promises{state="reserved"} 500`)) || !bytes.Contains(metrics.Body.Bytes(), []byte(`berth_promises{state="held"} 50`)) {
			b.Fatalf("1,000 promises were not open:\n%s", metrics.Body)
		}
		Must(b, p.Stop(b.Context()))
	}
	fmt.Printf("berth's own time per call on 5,000 names, 99th percentile, median of 5 runs\n"+
		"  quiet %.2f ms; with 1,000 promises and %.0f events a second %.2f ms; ratio %.2f\n",
		quantile(quiet, 0.5), quantile(rates, 0.5), quantile(busy, 0.5), quantile(busy, 0.5)/quantile(quiet, 0.5))
}

func BenchmarkRatioGrowth(b *testing.B) {
	type size struct {
		*inProcess
		body  []byte
		times []time.Duration
	}
	var sizes []*size
	for _, count := range []int{500, 5000, 20000} {
		p := startInProcess(b, count)
		sizes = append(sizes, &size{inProcess: p, body: p.pending("app")})
	}
	for range 50 {
		for _, s := range sizes {
			s.send(s.stream.Next(events.Heartbeat, nil))
			for range 20 {
				s.times = append(s.times, s.pair(s.body))
			}
		}
	}
	fmt.Println("berth's own time for predicate + prioritize on names, with a hold, medians")
	for _, s := range sizes {
		median := quantile(s.times, 0.5)
		fmt.Printf("  %6d nodes %7.3f ms, %3.0f ns a node\n", len(s.nodes), ms(median), float64(median)/float64(len(s.nodes)))
	}
}
