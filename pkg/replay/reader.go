package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/berth/berth/internal/text"
	"github.com/berth/berth/pkg/internal/eventdata"
)

// maxLineBytes leaves room for a hand-written decision that holds a request at the size limit.
const maxLineBytes = 600 << 20

// A line is a structured CloudEvent of which only the type is required.
type line struct {
	Type    string      `json:"type"`
	Source  string      `json:"source"`
	Stamp   string      `json:"time"`
	Version json.Number `json:"formatversion"`
	eventdata.Members
	number int
	// time is zero if the line has none.
	time time.Time
}

// A reader yields a recording's events, holding one line at a time.
type reader struct {
	scanner *bufio.Scanner
	number  int
	// unterminated is set once the last line has turned out to lack its line end.
	unterminated bool
}

// errCut ends a recording whose last line is incomplete.
var errCut = errors.New("cut off")

func newReader(in io.Reader) *reader {
	r := &reader{scanner: bufio.NewScanner(text.Unpacked(in))}
	r.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	r.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n')
		r.unterminated = atEOF && end < 0
		return bufio.ScanLines(data, atEOF)
	})
	return r
}

// next passes over blank lines and comments. It returns io.EOF at the end.
func (r *reader) next() (line, error) {
	// What comes before a failure to read is not a whole line.
	for r.scanner.Scan() && (!r.unterminated || r.scanner.Err() == nil) {
		r.number++
		// Files joined with cat carry their byte order marks into the middle.
		content := bytes.Trim(r.scanner.Bytes(), " \t\r\x1a\ufeff")
		if len(content) == 0 || content[0] == '#' || bytes.HasPrefix(content, []byte("//")) {
			continue
		}
		l := line{number: r.number}
		if err := json.Unmarshal(content, &l); err != nil {
			if r.unterminated && errors.Is(json.NewDecoder(bytes.NewReader(content)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
				return l, errCut
			}
			return l, fmt.Errorf("not one JSON event on one line: %w", err)
		}
		err := l.check()
		return l, err
	}
	if err := r.scanner.Err(); err != nil {
		return line{number: r.number + 1}, err
	}
	return line{}, io.EOF
}

func (l *line) check() (err error) {
	if l.Stamp != "" {
		// RFC 3339 allows a space for the T, and lower case.
		if l.time, err = time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(l.Stamp, " ", "T", 1))); err != nil {
			return fmt.Errorf("the time %.40q is not like 2026-01-31T12:00:00Z", l.Stamp)
		}
	}
	if l.Type == "" {
		return errors.New("the event has no type")
	}
	if version, err := l.Version.Int64(); l.Version != "" && (err != nil || version < 1 || version > FormatVersion) {
		return fmt.Errorf("the format version is %.20s, and this berth reads up to %d", l.Version, FormatVersion)
	}
	if bytes.HasPrefix(l.Data, []byte("{")) {
		l.ContentType = "" // A line written by hand need not get it right.
	}
	l.Data, err = l.Bytes()
	return err
}
