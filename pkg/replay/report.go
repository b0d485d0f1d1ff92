package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/berth/berth/pkg/internal/text"
	"github.com/berth/berth/pkg/settings"
)

const (
	shownChanges     = 8
	progressInterval = 250 * time.Millisecond
)

// A Command runs a recording for a person or a script.
type Command struct {
	// Settings override the recorded ones.
	Settings settings.Sources
	// To is the URL of a running berth to ask instead of an engine of our own.
	To string
	// JSON prints each difference, and then the summary, as one JSON object a line.
	JSON bool
	// Out takes the report. Status takes warnings and, on a terminal, progress.
	Out, Status io.Writer
}

// Run plays the recording at path, or on standard input for "-". It reports whether every decision came out the same.
func (c Command) Run(ctx context.Context, path string) (same bool, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return false, err
		}
		defer file.Close()
	}
	in := &progress{file: file, shown: time.Now()}
	if text.IsTerminal(c.Status) {
		in.terminal = c.Status
	}
	out, status, lines := text.NewPrinter(c.Out), text.NewPrinter(c.Status), json.NewEncoder(c.Out)
	summary, err := play(ctx, in, options{
		settings: c.Settings,
		to:       c.To,
		warn: func(warning string) {
			in.clear()
			status.Line(0, text.Yellow, "Warning: "+warning)
		},
		differ: func(d difference) {
			if in.clear(); c.JSON {
				_ = lines.Encode(d) // The summary's write reports a closed output.
			} else {
				d.print(out)
			}
		},
	})
	in.clear()
	switch {
	case err != nil:
		return false, fmt.Errorf("%q: %w", path, err)
	case c.JSON:
		return summary.Differences == 0, lines.Encode(summary)
	}
	summary.print(out)
	return summary.Differences == 0, out.Err()
}

func (d difference) print(p *text.Printer) {
	p.Line(0, text.Bold, fmt.Sprintf("line %d: %s for %s", d.Line, d.Verb, d.Pod))
	for _, change := range d.Changes[:min(len(d.Changes), shownChanges)] {
		p.Line(2, text.Plain, change)
	}
	if more := len(d.Changes) - shownChanges; more > 0 {
		p.Line(2, text.Faint, fmt.Sprintf("(%d more: -o json)", more))
	}
}

func (s summary) print(p *text.Printer) {
	if s.CutAt > 0 {
		p.Line(0, text.Yellow, fmt.Sprintf("The recording is cut off in line %d, and was replayed up to there.", s.CutAt))
	}
	style := text.Green
	if s.Differences > 0 {
		style = text.Red
	}
	p.Line(0, style, fmt.Sprintf("%s, %s, %s", text.Count(s.Events, "event"), text.Count(s.Decisions, "decision"), text.Count(s.Differences, "difference")))
}

// progress shows on a terminal how much of a file has been read.
type progress struct {
	file *os.File
	// terminal is nil if nothing is to be shown.
	terminal io.Writer
	read     int64
	shown    time.Time
	visible  bool
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	if p.read += int64(n); p.terminal != nil && time.Since(p.shown) >= progressInterval {
		line := fmt.Sprintf("replayed %d MiB", p.read>>20)
		if info, err := p.file.Stat(); err == nil && info.Size() >= p.read && p.read > 0 {
			line += fmt.Sprintf(" (%d%%)", 100*p.read/info.Size())
		}
		_, _ = io.WriteString(p.terminal, "\r\x1b[K"+line)
		p.shown, p.visible = time.Now(), true
	}
	return n, err
}

func (p *progress) clear() {
	if p.visible {
		_, _ = io.WriteString(p.terminal, "\r\x1b[K")
		p.visible = false
	}
}
