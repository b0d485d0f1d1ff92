// Package token reads a bearer token from a file, sends it and checks it.
package token

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/berth/berth/internal/text"
)

// overlap is how long a replaced token still counts. Kubelets update a Secret's files up to 90 s apart.
const overlap = 5 * time.Minute

// ErrRefused is from a berth that does not take the caller's token, or its lack of one.
var ErrRefused = errors.New("it answered 401")

// Read returns the Authorization header that a file stands for, or "" if there is no path.
// Its errors begin with the name of the setting, and never quote the file's content.
func Read(setting, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, err = io.ReadAll(text.Reader(bytes.NewReader(content)))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" {
		return "", fmt.Errorf("%s: %q is empty: write a token into it", setting, path)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: %q must hold one word of printable ASCII", setting, path)
	}
	return "Bearer " + token, nil
}

// A File is the extender's token. It is read on each use, and the token that it had before counts
// for a while longer, so that the two ends can change in either order. A nil File is no token.
type File struct {
	path string
	log  *zap.Logger

	// mu guards the fields below, which hold Authorization headers.
	mu                sync.Mutex
	current, previous string
	replaced          time.Time
	// schedulerMoved is set once a scheduler has shown the current token.
	schedulerMoved bool
	// unreadable is set while the file has no good token.
	unreadable bool
}

const setting = "extender-token-file"

// Open is nil if there is no path.
func Open(path string) (*File, error) {
	header, err := Read(setting, path)
	if header == "" {
		return nil, err
	}
	return &File{path: path, log: zap.NewNop(), current: header}, nil
}

// WarnIn has a file that turns bad reported in the log. Call it before the File is used.
func (f *File) WarnIn(log *zap.Logger) {
	if f != nil {
		f.log = log
	}
}

// headers has the newest first. It keeps the last good token while the file has none.
func (f *File) headers() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	header, err := Read(setting, f.path)
	if err != nil && !f.unreadable {
		f.log.Warn("the token file is bad, so its last good token stays in use; mend it before the next restart", zap.Error(err))
	}
	f.unreadable = err != nil
	if err == nil && header != f.current {
		f.current, f.previous, f.replaced, f.schedulerMoved = header, f.current, time.Now(), false
	}
	if f.previous == "" || time.Since(f.replaced) > overlap {
		return []string{f.current}
	}
	return []string{f.current, f.previous}
}

// Accepts reports whether a request with this Authorization header may be served. The replaced token
// stops counting as soon as a scheduler uses the new one, except from berth's other replicas and relays, whose files may still differ.
func (f *File) Accepts(header string, fromPeer bool) bool {
	if f == nil {
		return true
	}
	valid := f.headers()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.schedulerMoved && !fromPeer {
		valid = valid[:1]
	}
	return slices.ContainsFunc(valid, func(valid string) bool { return equal(header, valid) })
}

// UsedByScheduler notes the header of a scheduler's call.
func (f *File) UsedByScheduler(header string) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if equal(header, f.current) {
		f.schedulerMoved = true
	}
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
