package function

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
)

// certificateAge is how long a loaded certificate is used before its files are read again.
const certificateAge = time.Second

// A certificate is the webhook's key pair, which may be renewed while berth runs.
type certificate struct {
	certFile, keyFile string
	log               *zap.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	loaded time.Time
}

func (c *certificate) load() error {
	c.loaded = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("tls-cert-file and tls-key-file: %w", err)
	}
	c.pair = &pair
	return nil
}

// current keeps the last good pair while the files are missing or do not match.
func (c *certificate) current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) >= certificateAge {
		if err := c.load(); err != nil {
			c.log.Warn("keeping the last good certificate; mend the files before the next restart", zap.Error(err))
		}
	}
	return c.pair
}
