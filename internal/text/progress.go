package text

import (
	"fmt"
	"io"
	"time"
)

const (
	progressDelay    = time.Second
	progressInterval = 100 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

// A Progress is one line on a terminal that counts while a job is slow. Elsewhere it writes nothing.
type Progress struct {
	w     io.Writer
	now   func() time.Time
	next  time.Time
	shown bool
}

// NewProgress starts the clock. w may be nil.
func NewProgress(w io.Writer, now func() time.Time) *Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{w: w, now: now, next: now().Add(progressDelay)}
}

// Show replaces the line, unless it was only just written.
func (p *Progress) Show(label string, count int) {
	if now := p.now(); !now.Before(p.next) {
		p.next, p.shown = now.Add(progressInterval), true
		_, _ = fmt.Fprintf(p.w, "%s%s: %d", clearLine, label, count)
	}
}

// Clear takes the line away.
func (p *Progress) Clear() {
	if p.shown {
		p.shown = false
		_, _ = io.WriteString(p.w, clearLine)
	}
}
