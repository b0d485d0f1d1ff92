package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// Export writes the recording at path to w, after its rotated files, as one recording. berth may be writing it meanwhile.
func Export(w io.Writer, path string) error {
	var files []*os.File
	var infos []fs.FileInfo
	// Files move to higher numbers. In this order a rotation can show one twice, but hides none that is kept.
	for n := range keptFiles + 1 {
		name := rotatedName(path, n)
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%q is not a regular file", name)
		}
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(infos, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			files, infos = append(files, file), append(infos, info)
		}
	}
	if len(files) == 0 {
		return fmt.Errorf("there is no recording at %q", path)
	}
	for i, file := range slices.Backward(files) {
		size, err := wholeLines(file, infos[i].Size())
		if err == nil {
			_, err = io.CopyN(w, file, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wholeLines is the size of a file without a last line that is being written, or that a crash has cut off.
func wholeLines(file *os.File, size int64) (int64, error) {
	buffer := make([]byte, 64<<10)
	for end := size; end > 0; {
		start := max(0, end-int64(len(buffer)))
		if _, err := file.ReadAt(buffer[:end-start], start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(buffer[:end-start], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}
