package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/token"
)

// Each list has the time for a first attempt, and for a second on a new connection.
var (
	// callTimes gives berth its 3 s. Their sum is the longest that a berth which hangs holds up a pod.
	callTimes  = [2]time.Duration{3250 * time.Millisecond, 750 * time.Millisecond}
	probeTimes = [2]time.Duration{time.Second, time.Second}
)

const dialTimeout = time.Second

var (
	errToken    = errors.New("it refuses the relay's token")
	errNotReady = errors.New("it has no current snapshot")
)

// An upstream is berth's replicas, behind one URL. Calls and probes share their
// connections, so calls go to the replica that a probe has found to be well.
type upstream struct {
	url       string
	token     *token.File
	transport token.Transport
}

func newUpstream(url string, bearer *token.File) *upstream {
	// A Transport of our own ignores the proxy variables. kube-scheduler makes two calls at once at most.
	return &upstream{url, bearer, token.Transport{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableCompression: true,
		IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 4,
		WriteBufferSize: 64 << 10, ReadBufferSize: 64 << 10, // A call then takes one write and one read.
	}}}
}

// An answer is berth's, read to its end. Its body must be closed.
type answer struct {
	status int
	header http.Header
	body   spool
}

// call returns a verdict, or berth's word that the request is malformed.
func (u *upstream) call(ctx context.Context, route string, body spool) (answer, error) {
	return u.twice(ctx, callTimes, request{http.MethodPost, route, body, nil}, func(a answer) error {
		if a.status == http.StatusBadRequest {
			return nil
		}
		return a.err()
	})
}

// probe finds out whether a call would be answered.
func (u *upstream) probe(ctx context.Context) error {
	body := spool{memory: []byte(ProbeBody), size: int64(len(ProbeBody))}
	a, err := u.twice(ctx, probeTimes, request{http.MethodPost, "/predicate", body, http.Header{ProbeHeader: {"true"}}}, answer.err)
	if err != nil {
		return err
	}
	defer a.body.close()
	if a.header.Get(ReadyHeader) == "" {
		return u.checkReadiness(ctx) // A berth from before the relay.
	}
	return nil
}

// checkReadiness is cheaper than a probe. But it needs no token, and fails on a replica that can still pass calls on.
func (u *upstream) checkReadiness(ctx context.Context) error {
	a, err := u.once(ctx, probeTimes[0], request{http.MethodGet, "/health/readiness", spool{}, nil}, func(a answer) error {
		if a.status >= http.StatusInternalServerError {
			return a.err()
		}
		return nil
	})
	a.body.close()
	return err
}

func (a answer) err() error {
	switch {
	case a.status == http.StatusUnauthorized:
		return errToken
	case a.header.Get(ReadyHeader) == "false":
		return errNotReady
	case a.status != http.StatusOK:
		text, _ := io.ReadAll(io.LimitReader(a.body.reader(), 200))
		return fmt.Errorf("it answered %d %q", a.status, bytes.TrimSpace(text))
	}
	return nil
}

type request struct {
	method, route string
	body          spool
	header        http.Header
}

// twice gives the second attempt whatever time the first has left.
func (u *upstream) twice(ctx context.Context, times [2]time.Duration, req request, judge func(answer) error) (answer, error) {
	deadline := time.Now().Add(times[0] + times[1])
	a, err := u.once(ctx, times[0], req, judge)
	if err == nil || ctx.Err() != nil {
		return a, err
	}
	return u.once(ctx, time.Until(deadline), req, judge)
}

// once leaves no connection to a replica that has failed, whether or not the replica could ask for that.
func (u *upstream) once(ctx context.Context, patience time.Duration, req request, judge func(answer) error) (answer, error) {
	var used atomic.Pointer[httptrace.GotConnInfo]
	attempt, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	attempt = httptrace.WithClientTrace(attempt, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { used.Store(&info) }})
	a, err := u.send(u.token.Attach(attempt), req)
	if err == nil {
		err = judge(a)
	}
	if err == nil {
		return a, nil
	}
	a.body.close()
	if info := used.Load(); info != nil && ctx.Err() == nil {
		info.Conn.Close()
		// The idle ones may lead to the same replica. A new one that fails says nothing of them.
		if info.Reused {
			u.transport.CloseIdleConnections()
		}
	}
	if attempt.Err() != nil {
		err = errors.New("it does not answer in time")
	}
	return answer{}, plain(err)
}

func (u *upstream) send(ctx context.Context, r request) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, u.url+r.route, nil)
	if err != nil {
		return answer{}, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set(RelayedHeader, "true")
	if r.body.size > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(r.body.reader()), nil }
		req.Body, req.ContentLength = io.NopCloser(r.body.reader()), r.body.size
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := u.transport.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := readSpool(http.MaxBytesReader(nil, resp.Body, 2*maxBodyBytes), resp.ContentLength)
	return answer{resp.StatusCode, resp.Header, body}, err
}

// plain drops the port numbers from a network error. kube-scheduler writes to a pod whenever the pod's message changes.
func plain(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return errors.New(strings.TrimPrefix(failed.Err.Error(), failed.Op+": "))
	}
	return err
}
