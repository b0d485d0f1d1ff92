package cluster

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A service is a model of a Service's cluster IP. It passes each connection, as bytes, to the next
// of its backends that takes it, and drops the connection if none does.
type service struct {
	net.Listener

	// mu guards backends, which are in the order of their turns.
	mu       sync.Mutex
	backends []string
}

func newService(t testing.TB) *service {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddress(t))
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &service{Listener: listener}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go s.pass(caller)
		}
	}()
	return s
}

// ServiceOf returns the URL of a Service whose replicas are probed as the shipped Deployments' are: every 2 s,
// and out after three failures. A new connection always goes to the first replica that is still in.
func ServiceOf(t testing.TB, replicas ...*Berth) string {
	t.Helper()
	s, failures := newService(t), make([]int, len(replicas))
	probe := func() {
		var chosen []string
		for i, replica := range slices.Backward(replicas) {
			failures[i]++
			if _, err := Fetch(replica.URL+"/health/readiness", nil); err == nil {
				failures[i] = 0
			}
			if failures[i] < 3 {
				chosen = []string{strings.TrimPrefix(replica.URL, "http://")}
			}
		}
		s.setBackends(chosen)
	}
	probe()
	go func() {
		for ticks := time.Tick(2 * time.Second); t.Context().Err() == nil; <-ticks {
			probe()
		}
	}()
	return "http://" + s.Addr().String()
}

func (s *service) setBackends(addresses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backends = addresses
}

func (s *service) nextTurn() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backends) > 1 {
		s.backends = slices.Concat(s.backends[1:], s.backends[:1])
	}
	return s.backends
}

func (s *service) pass(caller net.Conn) {
	defer caller.Close()
	for _, address := range s.nextTurn() {
		backend, err := net.Dial("tcp", address)
		if err != nil {
			continue
		}
		go func() {
			defer backend.Close()
			_, _ = io.Copy(backend, caller)
		}()
		_, _ = io.Copy(caller, backend)
		return
	}
}
