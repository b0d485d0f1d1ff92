package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/pkg/engine"
	"github.com/berth/berth/pkg/extender"
	. "github.com/berth/berth/tests/internal/cluster"
)

// A contender is an extender with one form of request.
type contender struct {
	name, url string
	body      []byte
	// calls is how many pairs it gets in each round.
	calls   int
	answers [2]bytes.Buffer
	times   []time.Duration
}

var verbs = [2]engine.Verb{engine.Predicate, engine.Prioritize}

// pair times a predicate and a prioritize, from the first byte sent to the last received.
func (c *contender) pair(b *testing.B) {
	started := time.Now()
	for i, verb := range verbs {
		resp, err := http.Post(c.url+"/"+string(verb), "application/json", bytes.NewReader(c.body))
		Must(b, err)
		c.answers[i].Reset()
		_, err = c.answers[i].ReadFrom(resp.Body)
		Must(b, errors.Join(err, resp.Body.Close()))
	}
	c.times = append(c.times, time.Since(started))
}

func (c *contender) result(b *testing.B, i int) extender.Result {
	result, err := extender.ParseResult(verbs[i], c.answers[i].Bytes())
	Must(b, err)
	result.Rejected = nil
	return result
}

func (c *contender) median() float64 { return ms(quantile(c.times, 0.5)) }

func BenchmarkRatioCalls(b *testing.B) {
	nodes, pod := fleet(500), Pod{Name: "app", Annotated: SSD(200)}
	whole, names := WholeRequest(pod, nodes), Request(pod, namesOf(nodes)...)
	dump, err := json.Marshal(NodeList(nodes))
	Must(b, err)
	berth, floor := Serve(b, nil, "--scoring=topolvm", "--snapshot", WriteFile(b, "dump", string(dump))).URL, startFloor(b)
	contenders := []*contender{
		{name: "berth, whole Nodes", url: berth, body: whole, calls: 5},
		{name: "berth, names", url: berth, body: names, calls: 50},
		{name: "floor, whole Nodes", url: floor, body: whole, calls: 5},
		{name: "floor, names", url: floor, body: names, calls: 50},
	}
	if url := startPeer(b); url != "" {
		contenders = append(contenders, &contender{name: "peer, whole Nodes", url: url, body: whole, calls: 2})
	}
	for range 30 {
		for _, c := range contenders {
			for range c.calls {
				c.pair(b)
			}
		}
	}

	fmt.Printf("predicate + prioritize, 500 nodes of %.1f kB, medians\n", float64(len(whole))/500e3)
	for _, c := range contenders {
		fmt.Printf("  %-20s %8.2f ms\n", c.name, c.median())
		for i := range verbs {
			got := c.result(b, i)
			if strings.HasPrefix(c.name, "floor") {
				if len(got.Passed)+len(got.Scores) != len(nodes) {
					b.Errorf("%s leaves nodes out of %s", c.name, verbs[i])
				}
			} else if diff := extender.Diff(contenders[0].result(b, i), got); len(diff) > 0 || len(got.Passed)+len(got.Scores) == 0 {
				b.Errorf("%s disagrees on %s: %v", c.name, verbs[i], diff)
			}
		}
	}
	for i, form := range []string{"whole Nodes", "names"} {
		fmt.Printf("  on %s berth takes %.2f times the floor's time", form, contenders[i].median()/contenders[i+2].median())
		if len(contenders) > 4 {
			fmt.Printf(", and is %.1f times as fast as the peer", contenders[4].median()/contenders[i].median())
		}
		fmt.Println()
	}
}
