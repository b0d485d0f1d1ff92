package text

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Width is the most columns that a Printer uses.
const Width = 100

// A Style is an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// IsTerminal reports whether w is a terminal that takes escape sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// A Printer writes reports for people. All that it prints is made Printable and fits Width.
type Printer struct {
	w     io.Writer
	color bool
	err   error
}

// NewPrinter uses colour on a terminal, unless NO_COLOR is set.
func NewPrinter(w io.Writer) *Printer {
	return &Printer{w: w, color: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// Err is the first failure to write.
func (p *Printer) Err() error { return p.err }

// Blank prints an empty line.
func (p *Printer) Blank() { p.emit(0, Plain, "") }

// Line prints a paragraph. Its later lines hang two columns further in.
func (p *Printer) Line(indent int, style Style, paragraph string) {
	rest := []rune(Printable(paragraph))
	for at := indent; len(rest) > 0; at = indent + 2 {
		end := min(len(rest), Width-at)
		if end < len(rest) {
			if space := strings.LastIndexByte(string(rest[:end+1]), ' '); space > 0 {
				end = utf8.RuneCountInString(string(rest[:end+1])[:space])
			}
		}
		p.emit(at, style, string(rest[:end]))
		rest = []rune(strings.TrimLeft(string(rest[end:]), " "))
	}
}

// Table prints rows under a header, if there is one. A column whose header ends in
// '>' is set to the right. The widest column gives up its middle if the table is too wide.
func (p *Printer) Table(indent int, header []string, rows [][]string) {
	const gap = 2
	cells := make([][]string, 0, len(rows)+1)
	widths := make([]int, len(header))
	for _, row := range append([][]string{header}, rows...) {
		row = slices.Clone(row)
		for i := range row {
			if len(cells) == 0 {
				row[i] = strings.TrimSuffix(row[i], ">")
			}
			row[i] = Printable(row[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
		cells = append(cells, row)
	}
	total := indent + gap*(len(widths)-1)
	for _, width := range widths {
		total += width
	}
	for ; total > Width; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for n, row := range cells {
		var line strings.Builder
		for i, cell := range row {
			width := -widths[i]
			if strings.HasSuffix(header[i], ">") {
				width = widths[i]
			}
			fmt.Fprintf(&line, "%*s%*s", width, shorten(cell, widths[i]), gap, "")
		}
		if content := strings.TrimRight(line.String(), " "); n > 0 {
			p.emit(indent, Plain, content)
		} else if content != "" {
			p.emit(indent, Faint, content)
		}
	}
}

func shorten(cell string, width int) string {
	runes := []rune(cell)
	if len(runes) <= width {
		return cell
	}
	head := (width - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-1-head):])
}

func (p *Printer) emit(indent int, style Style, content string) {
	if p.color && style != Plain {
		content = "\x1b[" + string(style) + "m" + content + "\x1b[0m"
	}
	if p.err == nil {
		_, p.err = io.WriteString(p.w, strings.Repeat(" ", indent)+content+"\n")
	}
}

// Count is a number with its noun: "1 node", "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Some lists the first few names, and says how many more there are.
func Some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
