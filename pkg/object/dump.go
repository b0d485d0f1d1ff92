package object

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/berth/berth/internal/text"
)

// A Dump is a cluster's objects as they were read at one time.
type Dump struct {
	Objects []Object
	// Kinds has each kind of which there is an object, or a list that states the kind.
	Kinds map[Kind]bool
}

// OpenDump reads, as ReadDump does, a file, the JSON and YAML files in a folder, or standard input for "-".
func OpenDump(path string) (Dump, error) {
	d := Dump{Kinds: map[Kind]bool{}}
	var err error
	if path == "-" {
		err = d.read(os.Stdin)
	} else if info, statErr := os.Stat(path); statErr != nil {
		return Dump{}, fmt.Errorf("snapshot: %w", statErr)
	} else if info.IsDir() {
		err = d.readFolder(path)
	} else {
		err = d.readFile(path)
	}
	if err == nil {
		err = d.check()
	}
	if err != nil {
		return Dump{}, fmt.Errorf("snapshot %q: %w", path, err)
	}
	return d, nil
}

// ReadDumpFile returns the objects of OpenDump.
func ReadDumpFile(path string) ([]Object, error) {
	d, err := OpenDump(path)
	return d.Objects, err
}

// ReadDump reads what kubectl get and kubectl cluster-info dump print as JSON or YAML: lists,
// single objects, or several of either in a row, with or without gzip. It never holds all of the input.
func ReadDump(r io.Reader) ([]Object, error) {
	d := Dump{Kinds: map[Kind]bool{}}
	if err := d.read(r); err != nil {
		return nil, err
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return d.Objects, nil
}

func (d *Dump) check() error {
	if !slices.ContainsFunc(d.Objects, func(o Object) bool { return o.Kind() == KindNode }) {
		return errors.New("it has no Node: save the output of kubectl get nodes,pods,pvc,pv,sc,csidrivers,csistoragecapacities -A -o json")
	}
	return nil
}

func (d *Dump) readFolder(folder string) error {
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !dumpName.MatchString(name) {
			return err
		}
		if err := d.readFile(filepath.Join(folder, name)); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		return nil
	})
}

func (d *Dump) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.read(file)
}

func (d *Dump) read(r io.Reader) error {
	s := newStream(text.Unpacked(r))
	for number := 1; ; number++ {
		doc := newDocument()
		err := s.readDocument(doc)
		if errors.Is(err, io.EOF) {
			return s.source.failure
		}
		if err == nil {
			err = doc.addTo(d)
		}
		if err != nil {
			return cmp.Or(s.source.failure, fmt.Errorf("document %d: %w", number, err))
		}
	}
}

const (
	byteOrderMark = "\ufeff"
	logStart      = "==== START logs for "
	logEnd        = "==== END logs for "
)

var (
	dumpName  = regexp.MustCompile(`(?i)\.(json|ya?ml)(\.gz)?$`)
	jsonStart = regexp.MustCompile(`\A(\[\s*)?\{\s*"`)
	// marker is what separates YAML documents. A document may begin on the same line.
	marker = regexp.MustCompile(`\A(---|\.\.\.)(\s|\z|\{|\x{feff})`)
)

// readDocument passes over what lies between documents, and reads the next. It returns io.EOF if there is none.
func (s *stream) readDocument(doc *document) (err error) {
	for {
		ahead, _ := s.Peek(1 << 10) // The source keeps a failure.
		start := bytes.TrimLeft(ahead, " \t\r\n\x1a"+byteOrderMark)
		blank := len(ahead) - len(start)
		switch {
		case len(ahead) == 0:
			return io.EOF
		case bytes.ContainsAny(ahead[:blank], "\n\x1a"+byteOrderMark) || len(start) == 0:
			// The indentation of a line stays, since it has a meaning in YAML.
			_, err = s.Discard(cmp.Or(len(bytes.TrimRight(ahead[:blank], " ")), blank))
		case marker.Match(start):
			_, err = s.Discard(blank + len("---"))
		case start[0] == '#', start[0] == '%', bytes.HasPrefix(start, []byte("Cluster info dumped to ")):
			_, rest, _ := bytes.Cut(s.line(), []byte("\r"))
			s.unread(rest)
		case bytes.HasPrefix(start, []byte(logStart)):
			err = s.skipLog()
		case jsonStart.Match(start):
			return s.readJSON(doc)
		default:
			return s.readYAML(doc)
		}
		if err != nil {
			return err
		}
	}
}

// skipLog passes over a container's log in the output of kubectl cluster-info dump. A log need not end with a line end.
func (s *stream) skipLog() error {
	first := s.lineNumber()
	end := append([]byte(logEnd), bytes.TrimPrefix(bytes.TrimSpace(s.line()), []byte(logStart))...)
	for line := s.line(); len(line) > 0; line = s.line() {
		if bytes.Contains(line, end) {
			return nil
		}
	}
	return fmt.Errorf("the log that starts on line %d has no end: is the file cut off?", first)
}
