// Package logfile keeps one output stream of a task in a bounded set of files.
// Each file is named for the offset of its first byte, as in stdout.1048576, and
// is only appended to or deleted, so readers need no lock against the writer.
package logfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

	starts []int64
	file   *os.File
	size   int64
}

// NewWriter returns a writer that carries on where any earlier one stopped, and
// never has more than files files of fileBytes each on disk.
func (l Log) NewWriter(files int, fileBytes int64) *Writer {
	return &Writer{log: l, files: max(files, 1), fileBytes: max(fileBytes, 1)}
}

// Write appends data. After an error, the next call tries afresh.
func (w *Writer) Write(data []byte) (written int, err error) {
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
	for len(w.starts) > w.files {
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
