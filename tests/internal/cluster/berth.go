package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

var client = &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}

// A Berth is one replica.
type Berth struct {
	t testing.TB
	// Sidecar is nil unless the replica has one.
	Function, Sidecar *Process
	// Sink is the URL for events.
	URL, Sink string
	// TokenFile is empty unless a variable has told the function to ask for a token.
	TokenFile string

	webhookAddress, queueProxyAddress string
	queueProxy                        *Process
}

// Serve runs berth serve on free loopback ports, and waits until it answers.
func Serve(t testing.TB, env []string, flags ...string) *Berth {
	t.Helper()
	return ServeWith(t, env, append([]string{Binary(t), "serve"}, flags...))
}

// ServeWith is Serve for a whole command line.
func ServeWith(t testing.TB, env, args []string) *Berth {
	t.Helper()
	listen, events := FreeAddress(t), FreeAddress(t)
	b := &Berth{t: t, URL: "http://" + listen, Sink: "http://" + events + "/events", TokenFile: valueOf(env, "BERTH_EXTENDER_TOKEN_FILE")}
	b.Function = Spawn(t, env, slices.Concat(args, []string{"--listen", listen, "--events-listen", events})...)
	WaitOK(t, b.URL+"/status")
	return b
}

// FeedWith starts the replica's sidecar from a whole command line, and waits until the function is ready.
func (b *Berth) FeedWith(env, args []string) {
	b.t.Helper()
	b.Sidecar = Spawn(b.t, env, slices.Concat(args, []string{"--sink", b.Sink, "--listen", strings.TrimPrefix(b.URL, "http://")})...)
	b.WaitReady()
}

// Berth runs a function and its sidecar, both with the given variables, and waits until they are ready.
func (c *Cluster) Berth(env ...string) *Berth {
	c.T.Helper()
	env = append([]string{"BERTH_KUBECONFIG=" + c.Kubeconfig, "BERTH_FEED=sidecar", "BERTH_WAKE_OBJECT=default/berth-wake"}, env...)
	b := Serve(c.T, env)
	b.FeedWith(env, []string{Binary(c.T), "sidecar"})
	return b
}

// Kill ends both containers at once.
func (b *Berth) Kill() {
	b.Function.Kill()
	b.Sidecar.Kill()
}

// Signal sends a signal to both containers.
func (b *Berth) Signal(signal syscall.Signal) {
	b.Function.Signal(signal)
	b.Sidecar.Signal(signal)
}

// Stop stops both containers at once, as a kubelet does, and fails the test unless they exit with 0.
func (b *Berth) Stop() {
	b.t.Helper()
	b.Signal(syscall.SIGTERM)
	b.Function.WaitSuccess()
	b.Sidecar.WaitSuccess()
}

// Recover undoes a Kill or a SIGSTOP.
func (b *Berth) Recover() {
	b.t.Helper()
	b.Signal(syscall.SIGCONT)
	b.Function.StartIfEnded()
	b.Sidecar.StartIfEnded()
	b.WaitReady()
}

// WaitReady waits until the function says that it is ready.
func (b *Berth) WaitReady() {
	b.t.Helper()
	WaitOK(b.t, b.URL+"/health/readiness")
}

// WaitOK waits until a GET of the URL succeeds.
func WaitOK(t testing.TB, url string) {
	t.Helper()
	Eventually(t, func() error {
		_, err := Fetch(url, nil)
		return err
	})
}

// Fetch gets a URL, or posts to it if there is a body. Any status but 200 is an error.
func Fetch(url string, body []byte) ([]byte, error) { return FetchWith("", url, body) }

// FetchWith is Fetch with a bearer token, unless that is empty.
func FetchWith(token, url string, body []byte) ([]byte, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %d: %s", url, resp.StatusCode, answer)
	}
	return answer, err
}

// Request is the body of a request by node names.
func Request(pod Pod, nodes ...string) []byte {
	body, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: pod.Object(), NodeNames: &nodes})
	return body
}

// Predicate asks about a pod without a UID, which promises nothing.
func (b *Berth) Predicate(pod Pod, nodes ...string) (result extenderv1.ExtenderFilterResult, err error) {
	token, _ := os.ReadFile(b.TokenFile) // There may be none.
	answer, err := FetchWith(string(bytes.TrimSpace(token)), b.URL+"/predicate", Request(pod, nodes...))
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(answer, &result)
	return result, err
}

// Metric is the sum of the series of a metric whose labels contain each of the given texts.
func (b *Berth) Metric(name string, labels ...string) (float64, error) {
	return metricAt(b.URL, name, labels)
}

func metricAt(url, name string, labels []string) (sum float64, err error) {
	page, err := Fetch(url+"/metrics", nil)
	for line := range strings.Lines(string(page)) {
		series := line[:max(0, strings.LastIndexByte(line, ' '))]
		if base, _, _ := strings.Cut(series, "{"); base == name && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(series, l) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[len(series):]), 64)
			sum += value
		}
	}
	return sum, err
}

// WaitMetric waits until Metric is the given value.
func (b *Berth) WaitMetric(want float64, name string, labels ...string) {
	b.t.Helper()
	waitMetricAt(b.t, b.URL, want, name, labels)
}

func waitMetricAt(t testing.TB, url string, want float64, name string, labels []string) {
	t.Helper()
	Eventually(t, func() error {
		got, err := metricAt(url, name, labels)
		if err == nil && got != want {
			err = fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return err
	})
}

// WaitInStep waits until the function's snapshot is the cluster: it has as many nodes,
// pods and claims, no promise, and for each node exactly the room of its ssd annotation.
func (c *Cluster) WaitInStep(b *Berth) {
	c.T.Helper()
	Eventually(c.T, func() error {
		nodes, err := c.Client.CoreV1().Nodes().List(c.T.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for series, want := range map[[2]string]int{
			{"berth_snapshot_objects", `"Node"`}:                  len(nodes.Items),
			{"berth_snapshot_objects", `"Pod"`}:                   len(c.pods()),
			{"berth_snapshot_objects", `"PersistentVolumeClaim"`}: len(c.ClaimNodes()),
			{"berth_promises", ""}:                                0,
		} {
			if got, err := b.Metric(series[0], series[1]); err != nil || int(got) != want {
				return fmt.Errorf("%v is %v (%w), want %d", series, got, err, want)
			}
		}
		for _, node := range nodes.Items {
			figure, _ := strconv.ParseInt(node.Annotations[capacityPrefix+"ssd"], 10, 64)
			for demand, fits := range map[int64]bool{figure: true, figure + 1: false} {
				result, err := b.Predicate(Pod{Annotations: map[string]string{capacityPrefix + "ssd": fmt.Sprint(demand)}}, node.Name)
				if err != nil || result.Error != "" || len(*result.NodeNames) == 1 != fits {
					return fmt.Errorf("%s has %d bytes, but the answer for %d is %+v (%w)", node.Name, figure, demand, result, err)
				}
			}
		}
		return nil
	})
}

// WholeRequest is the body of a request that carries the Nodes.
func WholeRequest(pod Pod, nodes []Node) []byte {
	body, _ := json.Marshal(extenderv1.ExtenderArgs{Pod: pod.Object(), Nodes: NodeList(nodes)})
	return body
}

// NodeList is the nodes' objects. Its JSON serves as a snapshot.
func NodeList(nodes []Node) *corev1.NodeList {
	list := &corev1.NodeList{TypeMeta: metav1.TypeMeta{Kind: "NodeList"}}
	for _, node := range nodes {
		list.Items = append(list.Items, *node.Object())
	}
	return list
}
