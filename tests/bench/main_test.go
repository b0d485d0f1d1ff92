// Package bench measures berth. The benchmarks named Ratio compare it, within one run,
// with the floor and with the topolvm-scheduler binary that PEER names, if any.
package bench

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/berth/berth/tests/internal/cluster"
)

const floorVariable = "FLOOR_LISTEN"

func TestMain(m *testing.M) {
	if address := os.Getenv(floorVariable); address != "" {
		log.Fatal(http.ListenAndServe(address, &floor{}))
	}
	cluster.Main(m)
}

// floor is the least that an extender can do: it passes every node and scores all
// alike, by cutting up the request without parsing it. It takes one request at a time,
// beside that of a same-node entry, for which it has no scores.
type floor struct{ in, out bytes.Buffer }

func (f *floor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/same-node/prioritize" {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "[]")
		return
	}
	f.in.Reset()
	f.out.Reset()
	_, _ = f.in.ReadFrom(r.Body)
	start := bytes.Index(f.in.Bytes(), []byte(`,"Nodes":`))
	if start < 0 {
		return
	}
	nodes := f.in.Bytes()[start:]
	if r.URL.Path == "/predicate" {
		nodes[0] = '{'
		w.Header().Set("Content-Length", strconv.Itoa(len(nodes)))
		_, _ = w.Write(nodes)
		return
	}
	marker := []byte(`{"metadata":{"name":"`)
	if names, ok := bytes.CutPrefix(nodes, []byte(`,"Nodes":null,"NodeNames":[`)); ok {
		nodes, marker = names, []byte(`"`)
	}
	for separator := byte('['); ; separator = ',' {
		_, rest, found := bytes.Cut(nodes, marker)
		if !found {
			break
		}
		var name []byte
		name, nodes, _ = bytes.Cut(rest, []byte(`"`))
		f.out.WriteByte(separator)
		f.out.WriteString(`{"Host":"`)
		f.out.Write(name)
		f.out.WriteString(`","Score":5}`)
	}
	f.out.WriteByte(']')
	w.Header().Set("Content-Length", strconv.Itoa(f.out.Len()))
	_, _ = w.Write(f.out.Bytes())
}

// startFloor runs this test binary again, so that the floor is a process like the others.
func startFloor(b *testing.B) (url string) {
	address := cluster.FreeAddress(b)
	cluster.Spawn(b, []string{floorVariable + "=" + address}, os.Args[0])
	cluster.WaitOK(b, "http://"+address+"/status")
	return "http://" + address
}

// startPeer is empty if no peer is named.
func startPeer(b *testing.B) (url string) {
	if os.Getenv("PEER") == "" {
		return ""
	}
	address := cluster.FreeAddress(b)
	cluster.Spawn(b, nil, os.Getenv("PEER"), "--config", cluster.WriteFile(b, "peer.yaml", "listen: "+address))
	cluster.WaitOK(b, "http://"+address+"/status")
	return "http://" + address
}

// fleet is nodes of about 11 kB, with between 64 GiB and 4 TiB of disk.
func fleet(count int) []cluster.Node {
	return cluster.Nodes(count, cluster.Node{Padded: true}, func(i int, node *cluster.Node) { node.Disk = cluster.SSD(int64(64 + i*37%4032)) })
}

func namesOf(nodes []cluster.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func quantile[T time.Duration | float64](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)))]
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
