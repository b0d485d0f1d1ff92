// Package server opens, serves and closes the ports of one process together.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	readTimeout = 10 * time.Second
	// IdleTimeout is above the 90 s of Go's clients, so that the client is the one to close.
	IdleTimeout = 2 * time.Minute
	// ShutdownTimeout is long enough for any answer under way.
	ShutdownTimeout = 5 * time.Second
)

// A Group is some ports, each named after its setting. The zero value has none.
type Group struct {
	ports   []port
	err     error
	serving sync.WaitGroup
}

type port struct {
	net.Listener
	setting string
	server  *http.Server
}

// Listen opens an address, unless that is empty. Err reports a failure.
func (g *Group) Listen(setting, address string, handler http.Handler) {
	g.ListenTLS(setting, address, handler, nil)
}

// ListenTLS is Listen for HTTPS.
func (g *Group) ListenTLS(setting, address string, handler http.Handler, config *tls.Config) {
	if address == "" {
		return
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		g.err = errors.Join(g.err, fmt.Errorf("%s: %w", setting, err))
		return
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	g.ports = append(g.ports, port{listener, setting, &http.Server{
		Handler: handler, ReadHeaderTimeout: readTimeout, ReadTimeout: readTimeout, IdleTimeout: IdleTimeout, MaxHeaderBytes: 64 << 10,
	}})
}

// Err has every failure to open a port.
func (g *Group) Err() error { return g.err }

// Serve begins to answer on every port. The channel has the error of any port that fails.
func (g *Group) Serve(log *zap.Logger) <-chan error {
	failed := make(chan error, len(g.ports))
	for _, p := range g.ports {
		p.server.ErrorLog = zap.NewStdLog(log)
		log.Info("listening", zap.String("setting", p.setting), zap.Stringer("address", p.Addr()))
		g.serving.Go(func() {
			if err := p.server.Serve(p); !errors.Is(err, http.ErrServerClosed) {
				log.Error("a listener failed; check the address in the setting", zap.String("setting", p.setting), zap.Error(err))
				failed <- fmt.Errorf("%s: %w", p.setting, err)
			}
		})
	}
	return failed
}

// Shutdown lets answers under way finish, and then cuts off whoever is left. It also closes ports that were never served.
func (g *Group) Shutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, ShutdownTimeout)
	defer cancel()
	for _, p := range g.ports {
		g.serving.Go(func() {
			if p.server.Shutdown(ctx) != nil {
				_ = p.server.Close()
			}
			_ = p.Close()
		})
	}
	g.serving.Wait()
}

// IsLoopback reports whether only this host, or this pod, can reach a HOST:PORT.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
