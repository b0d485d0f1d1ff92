package events

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
)

const (
	node       = `{"kind":"Node","metadata":{"name":"a"}}`
	structured = "application/cloudevents+json"
	batched    = "application/cloudevents-batch+json; charset=utf-8"
)

func one(source string, sequence int, eventType, data string) string {
	if data != "" {
		data = `,"data":` + data
	}
	return fmt.Sprintf(`{"specversion":"1.0","id":"x","source":%q,"sequence":"%020d","type":%q%s}`, source, sequence, eventType, data)
}

// with is the put that an endpoint expects next, with more members.
func with(members string) string {
	return strings.TrimSuffix(one("s", 3, ObjectPut, ""), "}") + "," + members + "}"
}

func batchOf(events ...string) string { return "[" + strings.Join(events, ",") + "]" }

// An endpoint is a receiver behind its handler, in the middle of the stream "s".
type endpoint struct {
	http.Handler
	applied int
}

func newEndpoint(t *testing.T, tokenFile string) *endpoint {
	e := &endpoint{}
	sink := NewReceiver(func(batch Batch) bool {
		e.applied += len(batch.Changes)
		return batch.Owner != nil && batch.Owner.Self
	})
	var err error
	if e.Handler, err = Handler(sink, tokenFile); err != nil {
		t.Fatal(err)
	}
	e.post(http.Header{"Content-Type": {batched}}, batchOf(one("s", 1, SyncBegin, ""), one("s", 2, SyncEnd, "")))
	e.applied = 0
	return e
}

func (e *endpoint) post(header http.Header, body string) *httptest.ResponseRecorder {
	req, answer := httptest.NewRequest(http.MethodPost, "/events", strings.NewReader(body)), httptest.NewRecorder()
	req.Header = header
	e.ServeHTTP(answer, req)
	return answer
}

var deliveries = []struct {
	contentType, body string
	status, applied   int
	cause             string
}{
	{structured, one("s", 3, ObjectPut, node), 204, 1, ""},
	{batched, batchOf(one("s", 3, ObjectDelete, node), one("s", 4, Heartbeat, `{"owner":"[::1]:80"}`)), 204, 2, ""},
	{batched, batchOf(one("s", 1, SyncBegin, ""), one("s", 2, SyncEnd, ""), one("s", 3, Heartbeat, "")), 204, 1, ""},
	{batched, batchOf(one("new", 1, SyncBegin, ""), one("new", 2, ObjectPut, `{"kind":"Secret"}`)), 204, 2, ""},
	{structured, with(`"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(node)) + `"`), 204, 1, ""},
	{structured, with(`"data":null,"data_base64":"` + strings.Replace(base64.StdEncoding.EncodeToString([]byte(node)), "e", `\u0065`, 1) + `"`), 204, 1, ""},
	{structured, with(`"datacontenttype":"Application/Vnd.K8s+JSON; charset=utf-8","data":` + node), 204, 1, ""},
	{structured, with(`"datacontenttype":"text/plain","data":` + strconv.Quote(node)), 204, 1, ""},
	{structured, with(`"subject":null,"time":null,"dataschema":null,"datacontenttype":null,"wakes":null,"data_base64":null,"data":` + node), 204, 1, ""},
	{"Application/CloudEvents+JSON", with(`"time":"2026-01-31t12:00:00.5z","data":` + node), 204, 1, ""},
	{structured, with(`"data_base64":1`), 400, 0, "data_base64"},
	{structured, with(`"data_base64":"e30=","data":{}`), 400, 0, "both"},
	{structured, with(`"datacontenttype":"text/plain","data":` + node), 400, 0, "text/plain"},
	{batched, "[]", 204, 0, ""},
	{structured, one("s", 4, Heartbeat, ""), 409, 0, "4 came after 2"},
	{structured, one("new", 1, Heartbeat, ""), 409, 0, "must open with"},
	{batched, batchOf(one("s", 3, ObjectPut, node), one("s", 5, Heartbeat, "")), 409, 0, "5 came after 3"},
	{batched, batchOf(one("s", 3, ObjectPut, node), one("s", 4, ObjectPut, `{"kind":"Node"}`)), 400, 0, "number 2 of 2: Node: metadata.name"},
	{batched, batchOf(one("s", 3, ObjectPut, node), one("s", 4, SyncEnd, "")), 400, 0, "without local.berth.sync.begin"},
	{structured, one("s", 3, ObjectPut, ""), 400, 0, "has no data"},
	{structured, one("s", 3, Heartbeat, `{"owner":"elsewhere/path?:80"}`), 400, 0, "HOST:PORT"},
	{structured, one("s", 3, "local.berth.decision", "{}"), 400, 0, "not a feed event"},
	{structured, one("s", 0, Heartbeat, ""), 400, 0, "sequence"},
	{structured, strings.Replace(one("s", 3, Heartbeat, ""), `"id":"x",`, "", 1), 400, 0, "id: MUST"},
	{structured, strings.Replace(one("s", 3, Heartbeat, ""), "1.0", "0.3", 1), 400, 0, "specversion"},
	{structured, "null", 400, 0, "invalid event"},
	{batched, "null", 400, 0, "the body is not"},
	{batched, "[null]", 400, 0, "invalid event"},
	{batched, "[] junk", 400, 0, "goes on"},
	{"application/json", node, 400, 0, "ce- headers"},
}

func TestDeliveriesAreAllOrNothing(t *testing.T) {
	for _, tc := range deliveries {
		e := newEndpoint(t, "")
		answer := e.post(http.Header{"Content-Type": {tc.contentType}}, tc.body)
		if answer.Code != tc.status || e.applied != tc.applied || !strings.Contains(answer.Body.String(), tc.cause) {
			t.Errorf("%s: got %d %q with %d applied, want %+v", tc.body, answer.Code, answer.Body, e.applied, tc)
		}
	}
}

func TestBinaryModeAndTheSizeLimit(t *testing.T) {
	e := newEndpoint(t, "")
	header := http.Header{
		"Content-Type": {"application/json"}, "Ce-Specversion": {"1.0"}, "Ce-Id": {"x"}, "Ce-Source": {"s"}, "Ce-Type": {ObjectPut}, "Ce-Sequence": {"3"},
	}
	if answer := e.post(header, node+strings.Repeat(" ", 16<<20)); answer.Code != 413 || !strings.Contains(answer.Body.String(), "16 MiB") {
		t.Errorf("got %d %q, want 413", answer.Code, answer.Body)
	}
	if answer := e.post(header, node); answer.Code != 204 || e.applied != 1 {
		t.Errorf("got %d %q with %d applied", answer.Code, answer.Body, e.applied)
	}
}

func TestEncodedHeaders(t *testing.T) {
	for _, tc := range []struct {
		name, value string
		status      int
	}{
		{"Ce-Specversion", `"1.0"`, 204},
		{"Ce-Source", "%73", 204},
		{"Ce-Type", `"local%2Eberth%2eobject.\put"`, 204},
		{"Ce-Sequence", `"%33"`, 204},
		{"Ce-Time", "2026-01-31t12%3A00%3A00z", 204},
		{"Ce-Id", "100%", 204},
		{"Ce-Id", "%C0%A0", 400},
		{"Ce-", "x", 400},
	} {
		header := http.Header{
			"Content-Type": {"Application/X+JSON"}, "Ce-Specversion": {"1.0"}, "Ce-Id": {"x"}, "Ce-Source": {"s"}, "Ce-Type": {ObjectPut}, "Ce-Sequence": {"3"},
		}
		header.Set(tc.name, tc.value)
		if answer := newEndpoint(t, "").post(header, node); answer.Code != tc.status {
			t.Errorf("%+v: got %d %q", tc, answer.Code, answer.Body)
		}
	}
}

func TestSenderWithAToken(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	if _, err := Handler(nil, tokenFile); err == nil {
		t.Error("a missing token file was accepted")
	}
	if err := os.WriteFile(tokenFile, []byte("\ufeffs3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	e := newEndpoint(t, tokenFile)
	server := httptest.NewServer(e)
	defer server.Close()
	stream := NewStream("sidecar")
	batch := []event.Event{stream.Next(SyncBegin, nil), stream.Next(ObjectPut, []byte(node)), stream.Next(Heartbeat, []byte(`{"owner":"a:1","self":true}`))}

	anonymous, _ := NewSender(server.URL, "")
	if _, err := anonymous(t.Context(), batch); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("without the token: %v", err)
	}
	send, _ := NewSender(server.URL, tokenFile)
	if _, err := send(t.Context(), batch[1:]); !errors.Is(err, ErrOutOfOrder) {
		t.Errorf("with a gap: %v", err)
	}
	if wake, err := send(t.Context(), batch); !wake || err != nil || e.applied != 3 {
		t.Errorf("wake %v, error %v, %d applied", wake, err, e.applied)
	}
}

// FuzzEvents checks that a refused delivery changes nothing.
func FuzzEvents(f *testing.F) {
	for _, tc := range deliveries {
		f.Add(tc.contentType, tc.body, "3")
	}
	f.Fuzz(func(t *testing.T, contentType, body, sequence string) {
		e := newEndpoint(t, "")
		header := http.Header{"Content-Type": {contentType}}
		if sequence != "3" {
			header = http.Header{
				"Content-Type": {contentType}, "Ce-Specversion": {"1.0"}, "Ce-Id": {"x"}, "Ce-Source": {"s"}, "Ce-Type": {ObjectPut}, "Ce-Sequence": {sequence},
			}
		}
		status := e.post(header, body).Code
		if status == 204 {
			return
		}
		e.post(http.Header{"Content-Type": {structured}}, one("s", 3, Heartbeat, ""))
		if status != 400 && status != 409 || e.applied != 1 {
			t.Errorf("after %d, %d were applied", status, e.applied)
		}
	})
}
