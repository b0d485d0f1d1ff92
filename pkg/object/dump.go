package object

import (
	"bytes"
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
	reader := dumpReader{window: window{in: text.Unpacked(r)}, decoders: startDecoders()}
	readErr := reader.readDocuments()
	// A fault in an object lies before the place at which reading stopped.
	if err := reader.decoders.finish(d); err != nil {
		return err
	}
	if reader.failure != nil {
		return reader.failure
	}
	return readErr
}

// A dumpReader cuts its input into objects, and hands them to the decoders.
type dumpReader struct {
	window
	decoders *decoders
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

func (r *dumpReader) readDocuments() error {
	for number := 1; ; {
		ahead := r.peek(4 << 10)
		start := bytes.TrimLeft(ahead, " \t\r\n\x1a"+byteOrderMark)
		blank := len(ahead) - len(start)
		var err error
		switch {
		case len(ahead) == 0:
			return nil
		case bytes.ContainsAny(ahead[:blank], "\n\x1a"+byteOrderMark) || len(start) == 0:
			// The indentation of a line stays, since it has a meaning in YAML.
			if kept := len(bytes.TrimRight(ahead[:blank], " ")); kept > 0 {
				blank = kept
			}
			r.advance(blank)
		case marker.Match(start):
			r.advance(blank + len("---"))
		case start[0] == '#', start[0] == '%', bytes.HasPrefix(start, []byte("Cluster info dumped to ")):
			line, _, _ := bytes.Cut(r.line(), []byte("\r"))
			r.advance(len(line))
		case bytes.HasPrefix(start, []byte(logStart)):
			err = r.skipLog()
		case jsonStart.Match(start):
			err = r.readJSON(&document{number: number})
			number++
		default:
			err = r.readYAML(&document{number: number})
			number++
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", max(1, number-1), err)
		}
	}
}

// skipLog passes over a container's log in the output of kubectl cluster-info dump. A log need not end with a line end.
func (r *dumpReader) skipLog() error {
	line, first := r.line(), r.lineNumber()
	end := append([]byte(logEnd), bytes.TrimPrefix(bytes.TrimSpace(line), []byte(logStart))...)
	for r.advance(len(line)); ; {
		if i := bytes.Index(r.rest, end); i >= 0 {
			r.advance(i + len(end))
			return nil
		}
		if r.advance(max(0, len(r.rest)-len(end))); !r.fill() {
			return fmt.Errorf("the log that starts on line %d has no end: is the file cut off?", first)
		}
	}
}
