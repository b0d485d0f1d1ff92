package function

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
	// idleTimeout is above the 90 s of Go's clients, so that the client is the one to close.
	idleTimeout = 2 * time.Minute
	// drainTimeout is long enough for any answer under way.
	drainTimeout = answerTime + 2*time.Second
)

// listeners gathers open ports, and the failures to open them.
type listeners struct {
	open []listener
	err  error
}

type listener struct {
	net.Listener
	key     string
	handler http.Handler
}

// add opens the address of the setting named key, unless that is off.
func (l *listeners) add(key, address string, handler http.Handler) {
	l.addTLS(key, address, handler, nil)
}

func (l *listeners) addTLS(key, address string, handler http.Handler, config *tls.Config) {
	if address == "" {
		return
	}
	port, err := net.Listen("tcp", address)
	if err != nil {
		l.err = errors.Join(l.err, fmt.Errorf("%s: %w", key, err))
		return
	}
	if config != nil {
		port = tls.NewListener(port, config)
	}
	l.open = append(l.open, listener{port, key, handler})
}

func (l *listeners) close() {
	for _, port := range l.open {
		_ = port.Close()
	}
}

func (s *service) serve(l listeners) {
	for _, port := range l.open {
		server := &http.Server{
			Handler: port.handler, ErrorLog: zap.NewStdLog(s.Log),
			ReadHeaderTimeout: readTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		}
		s.servers = append(s.servers, server)
		s.Log.Info("listening", zap.String("setting", port.key), zap.Stringer("address", port.Addr()))
		s.background.Go(func() {
			if err := server.Serve(port); !errors.Is(err, http.ErrServerClosed) {
				s.Log.Error("a listener failed", zap.String("setting", port.key), zap.Error(err))
				select {
				case s.failed <- fmt.Errorf("%s: %w", port.key, err):
				default:
				}
			}
		})
	}
}

// closeServers lets answers under way finish, and then cuts off whoever is left.
func (s *service) closeServers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, server := range s.servers {
		closing.Go(func() {
			if server.Shutdown(ctx) != nil {
				_ = server.Close()
			}
		})
	}
	closing.Wait()
}
