package function

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/pkg/events"
)

func withSample(t *testing.T) *Function {
	return started(t, map[string]string{"BERTH_SNAPSHOT": "../pkg/inspect/sample.yaml"})
}

func follow(f *Function, owner *httptest.Server) {
	// A heartbeat from the future outlasts the test.
	f.service.Load().ownership.heartbeat(time.Now().Add(time.Hour), &events.Owner{Address: strings.TrimPrefix(owner.URL, "http://")}, events.News{})
}

func TestLedgerIsServedOnlyByABerthThatHasOne(t *testing.T) {
	f := withSample(t)
	expect(t, f, "GET /ledger", "", 200, `"claim":{"namespace":"default","name":"data-queue-0"}`)
	expect(t, f, "POST /ledger", "", 405, "")
	f.service.Load().ownership.heartbeat(time.Now().Add(time.Hour), &events.Owner{Address: "127.0.0.1:1", Self: true}, events.News{})
	expect(t, f, "GET /ledger", "", 503, "changing hands")

	expect(t, started(t, map[string]string{}), "GET /ledger", "", 404, "keeps no ledger")
	expect(t, started(t, map[string]string{"BERTH_FEED": "sidecar", "BERTH_EVENTS_LISTEN": "127.0.0.1:0"}), "GET /ledger", "", 503, "no fresh snapshot")

	metrics := httptest.NewRecorder()
	f.service.Load().metricsRoutes().ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/ledger", nil))
	if metrics.Code != http.StatusNotFound {
		t.Errorf("the open metrics port answered %d", metrics.Code)
	}
}

func TestFollowerFetchesTheOwnersLedgerForFewReadersAtOnce(t *testing.T) {
	arrived, release := make(chan struct{}, ledgerReaders+1), make(chan struct{})
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-release
		_, _ = io.WriteString(w, "the owner's")
	}))
	defer owner.Close()
	f := withSample(t)
	follow(f, owner)
	var readers sync.WaitGroup
	for range ledgerReaders {
		readers.Go(func() { expect(t, f, "GET /ledger", "", 200, "the owner's") })
		<-arrived
	}
	expect(t, f, "GET /ledger", "", 429, "try again")
	close(release)
	readers.Wait()
	expect(t, f, "GET /ledger", "", 200, "the owner's")
}

func TestLedgerIsNotForwardedInCircles(t *testing.T) {
	f := withSample(t)
	itself := httptest.NewServer(http.HandlerFunc(f.Handle))
	defer itself.Close()
	follow(f, itself)
	expect(t, f, "GET /ledger", "", 502, "changing hands")
}
