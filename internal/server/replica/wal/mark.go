package wal

// A bad record at the log's end is either a write that a crash tore, which
// nobody was told of, or damage to one that was acknowledged. The mark tells them
// apart: it names the last entry whose write had returned.
//
// It costs no sync, so it may lag after a power cut, but it is never ahead. It
// holds only under the manifest that it was written for, since the log can get
// shorter only by way of a new one.

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

const (
	markName = "synced"
	// A mark is the manifest's stamp u64 | index u64 | checksum u32.
	markBytes = 20
)

// mark may fail: a mark that is behind, or missing, proves less.
func (l *Log) mark() {
	if l.markFile == nil {
		l.markFile, _ = os.OpenFile(filepath.Join(l.dir, markName), os.O_WRONLY|os.O_CREATE, 0o600)
	}
	data := order.AppendUint64(order.AppendUint64(make([]byte, 0, markBytes), l.manifest.Stamp), l.last())
	_, _ = l.markFile.WriteAt(order.AppendUint32(data, crc32.ChecksumIEEE(data)), 0)
}

func (l *Log) checkMark() error {
	path := filepath.Join(l.dir, markName)
	data, _ := os.ReadFile(path)
	if len(data) != markBytes || order.Uint32(data[16:]) != crc32.ChecksumIEEE(data[:16]) || order.Uint64(data) != l.manifest.Stamp {
		return nil
	}
	if synced := order.Uint64(data[8:]); l.last() < synced {
		return LostEnd{First: max(l.last()+1, l.manifest.First), Last: synced, Mark: path}
	}
	return nil
}

// LostEnd is the error of a log that is whole but for its last entries, which were acknowledged.
type LostEnd struct {
	First, Last uint64
	// Mark is the file without which the log opens, and drops them.
	Mark string
}

func (e LostEnd) Error() string {
	return fmt.Sprintf("its end is damaged or cut short, and entries %d to %d are lost", e.First, e.Last)
}

// Dropped returns how many bytes Open cut off after the last whole entry.
func (l *Log) Dropped() int { return l.dropped }
