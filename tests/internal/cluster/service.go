package cluster

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The shipped Deployments' readiness probes.
const (
	probePeriod   = 2 * time.Second
	probeTimeout  = time.Second
	probeFailures = 3
)

// A Service is a model of a cluster IP. It passes each connection, as bytes, to one of its ready endpoints, and tries no
// other if that one is dead. Connections stay open when their endpoint leaves. Replicas are probed as a kubelet would.
type Service struct {
	// Address is its HOST:PORT.
	Address string
	cut     atomic.Bool

	// mu guards the rest, and the endpoints' fields.
	mu sync.Mutex
	// endpoints are in the order of their turns. With favoured set, they take no turns, so the first gets every connection.
	endpoints []*endpoint
	favoured  bool
	open      map[net.Conn]bool
}

type endpoint struct {
	address string
	// replica is probed, unless it is nil.
	replica  *Berth
	failures int
}

func newService(t testing.TB) *Service {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddress(t))
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &Service{Address: listener.Addr().String(), open: map[net.Conn]bool{}}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go s.pass(caller)
		}
	}()
	go func() {
		for ticks := time.Tick(probePeriod); t.Context().Err() == nil; <-ticks {
			s.probe()
		}
	}()
	return s
}

// ServiceOf puts a Service in front of the replicas.
func ServiceOf(t testing.TB, replicas ...*Berth) *Service {
	t.Helper()
	s := newService(t)
	s.Select(replicas...)
	return s
}

// URL is for callers.
func (s *Service) URL() string { return "http://" + s.Address }

// Select makes the replicas the only endpoints.
func (s *Service) Select(replicas ...*Berth) {
	s.selectBy(replicas, (*Berth).front)
}

func (s *Service) selectBy(replicas []*Berth, address func(*Berth) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints, s.favoured = nil, false
	for _, replica := range replicas {
		s.endpoints = append(s.endpoints, &endpoint{address: address(replica), replica: replica})
	}
}

// Favour closes every connection, and gives all new ones to the replica for as long as it is ready. That is the worst luck that a caller can have.
func (s *Service) Favour(replica *Berth) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(s.endpoints), func(e *endpoint) bool { return e.replica == replica })
	s.endpoints, s.favoured = append([]*endpoint{{address: replica.front(), replica: replica}}, others...), true
	for caller := range s.open {
		_ = caller.Close()
	}
}

// StopProbing leaves every endpoint in, as when the node of one is cut off with its kubelet. They take turns again.
func (s *Service) StopProbing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.favoured = false
	for _, e := range s.endpoints {
		e.replica = nil
	}
}

// Cut has the Service swallow all bytes from now on.
func (s *Service) Cut() { s.cut.Store(true) }

// Link is a way to the API server that a test can Cut, and the path of an administrator's kubeconfig that uses it.
func (c *Cluster) Link() (link *Service, kubeconfig string) {
	c.T.Helper()
	link = newService(c.T)
	link.mu.Lock()
	defer link.mu.Unlock()
	link.endpoints = []*endpoint{{address: c.address}}
	return link, c.kubeconfigThrough(link.Address)
}

var prober = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: probeTimeout}

func (s *Service) probe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.endpoints {
		if e.replica == nil {
			continue
		}
		go func(url string) {
			resp, err := prober.Get(url)
			s.mu.Lock()
			defer s.mu.Unlock()
			e.failures++
			if err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
				e.failures = 0
			}
		}(e.replica.URL + "/health/readiness")
	}
}

// connect is empty if no endpoint is ready.
func (s *Service) connect(caller net.Conn) (address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[caller] = true
	i := slices.IndexFunc(s.endpoints, func(e *endpoint) bool { return e.failures < probeFailures })
	if i < 0 {
		return ""
	}
	address = s.endpoints[i].address
	if !s.favoured {
		s.endpoints = slices.Concat(s.endpoints[i+1:], s.endpoints[:i+1])
	}
	return address
}

func (s *Service) disconnect(caller net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, caller)
	_ = caller.Close()
}

func (s *Service) pass(caller net.Conn) {
	defer s.disconnect(caller)
	backend, err := net.Dial("tcp", s.connect(caller))
	if err != nil {
		return
	}
	go func() {
		defer backend.Close()
		_, _ = io.Copy(wire{backend, &s.cut}, caller)
	}()
	_, _ = io.Copy(wire{caller, &s.cut}, backend)
}

type wire struct {
	to  io.Writer
	cut *atomic.Bool
}

func (w wire) Write(data []byte) (int, error) {
	if w.cut.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}

// front is the HOST:PORT at which a Service reaches the replica.
func (b *Berth) front() string {
	if b.queueProxy != nil {
		return b.queueProxyAddress
	}
	return strings.TrimPrefix(b.URL, "http://")
}
