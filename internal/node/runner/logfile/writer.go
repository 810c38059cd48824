// Package logfile keeps one output stream of a task in a bounded set of files.
// Each file is named for the offset of its first byte, as in stdout.1048576, and
// is only appended to or deleted, so readers need no lock against the writer.
// The first file is shortened instead, since a log's start says what was run.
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

// mostFileBytes keeps files small enough for dropping one to be a small loss.
const mostFileBytes = 10 << 20

// A log keeps a quarter of a file of its start, beyond its bound, but at most
// mostHeadBytes. Where the disk is short, it keeps leastHeadBytes.
const mostHeadBytes, leastHeadBytes = 1 << 20, 4 << 10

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
	log   Log
	share *Share
	// mostBytes bounds the log, and fileBytes each of its files.
	mostBytes, fileBytes int64
	// charged is what the share has been told that the log holds.
	charged int64
	// lost counts the bytes that the disk has not taken, until the gap is marked.
	lost int64

	// head is the size of the first file once that has been shortened. It is then not among starts.
	head   int64
	starts []int64
	file   *os.File
	// size is that of the newest file, which is full at limit.
	size, limit int64
}

// NewWriter returns a writer that carries on where any earlier one stopped. It
// never has more than files times fileBytes on disk, and less if its share is used up.
func (l Log) NewWriter(files int, fileBytes int64, share *Share) *Writer {
	fileBytes = max(fileBytes, 1)
	pieces := (fileBytes + mostFileBytes - 1) / mostFileBytes
	return &Writer{log: l, share: share, mostBytes: int64(max(files, 1)) * fileBytes, fileBytes: fileBytes / pieces}
}

// Gap returns the line that stands for output which is not there.
func Gap(bytes int64, cause string) []byte {
	return fmt.Appendf(nil, "\n[stint: %d bytes of output %s]\n", bytes, cause)
}

// Dropped is the cause of a gap that a reader finds between two files.
const Dropped = "were dropped here, to keep the log within its bounds"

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
	if held := w.held(); held > leastBytes {
		w.share.makeRoom(held - w.charged)
		w.share.retire(w.log, held)
	} else if w.charged != 0 {
		w.share.charge(-w.charged)
	}
	return w.lost
}

func (w *Writer) append(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		switch {
		case w.file == nil:
			err = w.resume()
		case w.size >= w.limit:
			err = w.rotate()
		default:
			rest := data[written:]
			var n int
			n, err = w.file.Write(rest[:min(int64(len(rest)), w.limit-w.size)])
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
	w.head = 0
	if size := w.log.sizeOf(0); len(w.starts) > 1 && w.starts[0] == 0 && size < w.starts[1] {
		w.head, w.starts = size, w.starts[1:]
	}
	if err := w.openNewest(); err != nil {
		return err
	}
	return w.fit()
}

// rotate makes the next file, still empty, before it deletes the oldest, so
// that the offset survives a crash between the two.
func (w *Writer) rotate() error {
	w.starts = append(w.starts, w.starts[len(w.starts)-1]+w.size)
	if err := errors.Join(w.Close(), w.openNewest()); err != nil {
		return err
	}
	return w.fit()
}

// held returns the bytes in the log's files.
func (w *Writer) held() int64 {
	if len(w.starts) == 0 {
		return 0
	}
	return w.head + w.starts[len(w.starts)-1] + w.size - w.starts[0]
}

// fit deletes the oldest files that the log's bound or its share has no room
// for, and settles how large the newest may grow.
func (w *Writer) fit() error {
	for {
		held := w.held()
		over, room := w.share.makeRoom(held - w.charged)
		w.charged, w.limit = held, min(w.fileBytes, max(room/filesInRoom, leastBytes))
		if over && w.head > leastHeadBytes {
			var err error
			if w.head, err = w.log.drop(0, leastHeadBytes); err != nil {
				return err
			}
			continue
		}
		// The file before the newest has the last lines, and does not yield to the share.
		if len(w.starts) == 1 || held-w.head-w.size+w.limit <= w.mostBytes && (!over || len(w.starts) == 2) {
			return nil
		}
		kept, err := w.log.drop(w.starts[0], min(w.fileBytes/4, mostHeadBytes))
		if err != nil {
			return err
		}
		w.head, w.starts = w.head+kept, w.starts[1:]
	}
}

// drop deletes a file. The first one it only shortens to the head's bytes, and returns what is kept.
func (l Log) drop(start, head int64) (kept int64, err error) {
	if start == 0 && head > 0 {
		kept = min(l.sizeOf(0), head)
		err = os.Truncate(l.path(0), kept)
	} else {
		err = os.Remove(l.path(start))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return kept, err
}

// sizeOf returns 0 for a file that is not there.
func (l Log) sizeOf(start int64) int64 {
	if info, err := os.Lstat(l.path(start)); err == nil {
		return info.Size()
	}
	return 0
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

// cut leaves only the first leastHeadBytes and the last leastBytes of a log that has ended.
func (l Log) cut() error {
	drop := func(start int64) error {
		_, err := l.drop(start, leastHeadBytes)
		return err
	}
	starts, err := l.starts()
	if len(starts) == 0 {
		return err
	}
	info, err := os.Lstat(l.path(starts[len(starts)-1]))
	if err != nil {
		return err
	}
	from := starts[len(starts)-1] + info.Size() - leastBytes
	i, found := slices.BinarySearch(starts, from)
	if i == 0 {
		return nil
	}
	for _, start := range starts[:i-1] {
		err = errors.Join(err, drop(start))
	}
	// The end of the file that holds that offset becomes a file of its own.
	if last := starts[i-1]; !found {
		err = errors.Join(err, l.withFile(last, func(file *os.File, size int64) error {
			end := make([]byte, min(max(last+size-from, 0), leastBytes))
			if _, err := file.ReadAt(end, from-last); err != nil {
				return err
			}
			draft := filepath.Join(l.Dir, l.Name+".draft")
			if err := os.WriteFile(draft, end, 0o600); err != nil {
				return err
			}
			return os.Rename(draft, l.path(from))
		}))
	}
	if err != nil {
		return err
	}
	return drop(starts[i-1])
}
