package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	. "github.com/berth/berth/tests/internal/cluster"
)

// A faultyAPI stands between a sidecar and the API server, and fails the requests for chosen resources.
type faultyAPI struct {
	kubeconfig string

	// mu guards the maps, which are keyed by resource.
	mu       sync.Mutex
	statuses map[string]int
	failed   map[string]int
	cancels  map[string][]context.CancelFunc
}

func newFaultyAPI(t *testing.T, c *Cluster) *faultyAPI {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	Must(t, err)
	target, err := url.Parse(config.Host)
	Must(t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorLog = log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(config)
	Must(t, err)

	api := &faultyAPI{statuses: map[string]int{}, failed: map[string]int{}, cancels: map[string][]context.CancelFunc{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if status := api.admit(path.Base(r.URL.Path), cancel); status != http.StatusOK {
			w.WriteHeader(status)
		} else {
			upstream.ServeHTTP(w, r.WithContext(ctx))
		}
	}))
	t.Cleanup(server.Close)
	api.kubeconfig = WriteFile(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  contexts: [{name: test, context: {cluster: test}}], clusters: [{name: test, cluster: {server: %q}}]}`, server.URL))
	return api
}

func (api *faultyAPI) admit(resource string, cancel context.CancelFunc) int {
	api.mu.Lock()
	defer api.mu.Unlock()
	if status := api.statuses[resource]; status > http.StatusOK {
		api.failed[resource]++
		return status
	}
	api.cancels[resource] = append(api.cancels[resource], cancel)
	return http.StatusOK
}

// answer cuts the resource's watch, and has its requests get the status. With 200 they are passed on.
func (api *faultyAPI) answer(resource string, status int) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.statuses[resource], api.failed[resource] = status, 0
	for _, cancel := range api.cancels[resource] {
		cancel()
	}
}

// waitListFailed waits for two failures, as the first can be that of a watch.
func (api *faultyAPI) waitListFailed(t *testing.T, resource string) {
	t.Helper()
	Eventually(t, func() error {
		api.mu.Lock()
		defer api.mu.Unlock()
		if api.failed[resource] < 2 {
			return errors.New("no list of " + resource + " has failed")
		}
		return nil
	})
}

func TestFeedOutlastsKindsThatFail(t *testing.T) {
	c := start(t)
	c.AddKind("snapshot.storage.k8s.io", "VolumeSnapshot", "Namespaced")
	c.Apply(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: nightly}}`)
	c.AddClass(Class{Name: "local", Driver: "local.example.com", DeviceClass: "ssd", Published: true})
	c.AddNodes(Node{Name: "a", Disk: SSD(10)}, Node{Name: "b", Disk: SSD(100)})
	c.AddClaim(Claim{Name: "large", Class: "local", GiB: 100})
	api := newFaultyAPI(t, c)

	// Lists of VolumeSnapshots fail from the start.
	api.answer("volumesnapshots", http.StatusInternalServerError)
	b := c.Berth(lease, "BERTH_KUBECONFIG="+api.kubeconfig)
	b.WaitMetric(1, "berth_snapshot_outage", "VolumeSnapshot")
	large := Pod{Claims: []Claim{{Name: "large", Elsewhere: true}}}
	Eventually(t, func() error { return passes(b, large, "b") })
	api.answer("volumesnapshots", http.StatusOK)
	b.WaitMetric(0, "berth_snapshot_outage")
	b.WaitMetric(1, "berth_snapshot_objects", "VolumeSnapshot")

	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		api.answer("csidrivers", status)
		api.waitListFailed(t, "csidrivers")
		time.Sleep(500 * time.Millisecond) // A loss would have reached the function by now.
		drivers, err := b.Metric("berth_snapshot_objects", "CSIDriver")
		Must(t, err)
		equal(t, fmt.Sprint("drivers after ", status), drivers, 1)
		equal(t, fmt.Sprint("100 GiB pass a node with 10 after ", status), passes(b, large, "a") == nil, false)
	}
	api.answer("csidrivers", http.StatusOK)

	// They fail again, and other pods go on.
	api.answer("volumesnapshots", http.StatusInternalServerError)
	c.Schedule(Scheduler{URL: b.URL})
	c.Provision(quick)
	b.WaitMetric(1, "berth_snapshot_outage", "VolumeSnapshot")
	b.WaitMetric(1, "berth_snapshot_objects", "VolumeSnapshot")
	burst(t, c, tens("app", 11), 11)

	// A CRD that is really gone is no outage.
	c.Kubectl("delete", "crd/volumesnapshots.snapshot.storage.k8s.io").Expect(t, 0)
	api.answer("volumesnapshots", http.StatusOK)
	b.WaitMetric(0, "berth_snapshot_objects", "VolumeSnapshot")
	b.WaitMetric(0, "berth_snapshot_outage")
}
