// Package logfile keeps one output stream of a task in a bounded set of files.
// Each file is named for the offset of its first byte, as in stdout.1048576, and
// is only appended to or deleted, so readers need no lock against the writer.
package logfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// mostFileBytes keeps files small enough for dropping one to be a small loss.
	mostFileBytes = 10 << 20
	// AssuredBytes is what a log keeps, if it asks for as much, however short the disk is.
	AssuredBytes = 30 << 20
)

// Log names a stream's files.
type Log struct{ Dir, Name string }

func (l Log) path(start int64) string {
	return filepath.Join(l.Dir, l.Name+"."+strconv.FormatInt(start, 10))
}

// starts returns the offsets at which the files begin, in order.
func (l Log) starts() ([]int64, error) {
	entries, err := os.ReadDir(l.Dir)
	var starts []int64
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), l.Name+"."); ok {
			if start, err := strconv.ParseInt(suffix, 10, 64); err == nil {
				starts = append(starts, start)
			}
		}
	}
	slices.Sort(starts)
	return starts, err
}

// Writer appends to a log. It touches the disk only once there is output.
type Writer struct {
	log       Log
	files     int
	fileBytes int64
	// short reports whether the disk is running out.
	short func() bool
	// lost counts the bytes that the disk has not taken, until the gap is marked.
	lost int64

	starts []int64
	file   *os.File
	size   int64
}

// NewWriter returns a writer that carries on where any earlier one stopped, and
// never has more than files times fileBytes on disk. While short is true, it
// does not grow beyond AssuredBytes.
func (l Log) NewWriter(files int, fileBytes int64, short func() bool) *Writer {
	pieces := (max(fileBytes, 1) + mostFileBytes - 1) / mostFileBytes
	return &Writer{log: l, files: max(files, 1) * int(pieces), fileBytes: max(fileBytes, 1) / pieces, short: short}
}

// Gap returns the line that stands for output which is not there.
func Gap(bytes int64, cause string) []byte {
	return fmt.Appendf(nil, "\n[stint: %d bytes of output %s]\n", bytes, cause)
}

// Write appends data. What the disk will not take is lost, and the next write
// that it does take marks the gap.
func (w *Writer) Write(data []byte) (written int, err error) {
	if err = w.markGap(); err == nil {
		written, err = w.append(data)
	}
	w.lost += int64(len(data) - written)
	return written, err
}

func (w *Writer) markGap() error {
	if w.lost == 0 {
		return nil
	}
	written, err := w.append(Gap(w.lost, "were lost here, as the node's disk would not take them"))
	if err == nil {
		w.lost = 0
	} else if w.file != nil && int64(written) <= w.size && w.file.Truncate(w.size-int64(written)) == nil {
		w.size -= int64(written) // half a mark would be followed by a whole one
	}
	return err
}

// Finish closes the log, and returns the bytes lost at its end whose gap could
// not be marked.
func (w *Writer) Finish() (unmarked int64) {
	_ = errors.Join(w.markGap(), w.Close())
	return w.lost
}

func (w *Writer) append(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		switch {
		case w.file == nil:
			err = w.resume()
		case w.size >= w.fileBytes:
			err = w.rotate()
		default:
			rest := data[written:]
			var n int
			n, err = w.file.Write(rest[:min(int64(len(rest)), w.fileBytes-w.size)])
			written += n
			w.size += int64(n)
		}
	}
	return written, err
}

func (w *Writer) resume() (err error) {
	if w.starts, err = w.log.starts(); err != nil {
		return err
	}
	if len(w.starts) == 0 {
		w.starts = []int64{0}
	}
	return w.openNewest()
}

// rotate makes the next file, still empty, before it deletes the oldest, so
// that the offset survives a crash between the two.
func (w *Writer) rotate() error {
	w.starts = append(w.starts, w.starts[len(w.starts)-1]+w.size)
	if err := errors.Join(w.Close(), w.openNewest()); err != nil {
		return err
	}
	keep := w.files
	if assured := int((AssuredBytes + w.fileBytes - 1) / w.fileBytes); len(w.starts) > assured && w.short() {
		keep = min(keep, max(assured, len(w.starts)-2)) // it shrinks, by a file for each that it writes
	}
	for len(w.starts) > keep {
		if err := os.Remove(w.log.path(w.starts[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		w.starts = w.starts[1:]
	}
	return nil
}

func (w *Writer) openNewest() error {
	file, err := os.OpenFile(w.log.path(w.starts[len(w.starts)-1]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	w.file, w.size = file, info.Size()
	return nil
}

// Close closes the newest file.
func (w *Writer) Close() error {
	if w.file == nil {
		return nil
	}
	defer func() { w.file = nil }()
	return w.file.Close()
}

// Trim deletes a log's oldest files until it has at most the given bytes, but
// leaves AssuredBytes. It may be called beside a Writer.
func (l Log) Trim(bytes int64) error {
	starts, err := l.starts()
	if len(starts) < 2 {
		return err
	}
	end := starts[len(starts)-1]
	if info, err := os.Lstat(l.path(end)); err == nil {
		end += info.Size()
	}
	for i := 0; i+1 < len(starts) && end-starts[i] > bytes && end-starts[i+1] >= AssuredBytes && err == nil; i++ {
		if err = os.Remove(l.path(starts[i])); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return err
}
