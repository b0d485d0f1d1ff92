package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/settings"
)

const (
	shownDifferences = 10
	shownChanges     = 3
	shownNodes       = 10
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
	in := progress{file, text.NewProgress(c.Status, time.Now), new(0)}
	out, status, lines := text.NewPrinter(c.Out), text.NewPrinter(c.Status), json.NewEncoder(c.Out)
	var warned []string
	warnOnce := func(warning string) {
		if len(warned) < 100 && !slices.Contains(warned, warning) {
			warned = append(warned, warning)
			in.Clear()
			status.Line(0, text.Yellow, "Warning: "+warning)
		}
	}
	// The first differences wait for the outcomes, which are known only at the end.
	var first []difference
	summary, err := c.play(ctx, in, warnOnce, func(d difference) {
		if in.Clear(); c.JSON {
			_ = lines.Encode(d) // The summary's write reports a closed output.
		} else if len(first) < shownDifferences {
			first = append(first, d)
		}
	})
	in.Clear()
	switch {
	case err != nil:
		return false, fmt.Errorf("%q: %w", path, err)
	case c.JSON:
		return summary.Differences == 0, lines.Encode(summary)
	}
	summary.print(out, first)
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

func (o outcomes) print(p *text.Printer) {
	p.Line(0, text.Bold, fmt.Sprintf("Of %s, %d would be refused, %d admitted, and %d would have another best node.", text.Count(o.Pods, "pod"), o.Refused, o.Admitted, o.Moved))
	if o.Tied > 0 {
		p.Line(0, text.Plain, text.Count(o.Tied, "other pod")+" might move: other nodes would tie for best.")
	}
	if len(o.Spread) == 0 {
		return
	}
	var rows [][]string
	for _, n := range o.Spread[:min(len(o.Spread), shownNodes)] {
		rows = append(rows, []string{n.Node, strconv.Itoa(n.Recorded), strconv.Itoa(n.Replayed)})
	}
	p.Line(0, text.Plain, "Pods with another best node, by that node:")
	p.Table(2, []string{"NODE", "RECORDED>", "REPLAYED>"}, rows)
	if more := len(o.Spread) - shownNodes; more > 0 {
		p.Line(2, text.Faint, "("+text.Count(more, "more node")+": -o json)")
	}
}

func (s summary) print(p *text.Printer, first []difference) {
	if s.Differences > 0 {
		s.Outcomes.print(p)
		p.Blank()
	}
	for _, d := range first {
		d.print(p)
	}
	if more := s.Differences - len(first); more > 0 {
		p.Line(0, text.Faint, "("+text.Count(more, "more difference")+": -o json)")
	}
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
	*text.Progress
	read *int
}

func (p progress) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	*p.read += n
	p.Show("MiB replayed", *p.read>>20)
	return n, err
}
