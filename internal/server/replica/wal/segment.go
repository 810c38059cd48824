package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/raft"
)

const (
	segmentSuffix = ".wal"
	// A record is a header, the entry's extensions and its data. The header is
	// checksum u32 | type u8 | extensions' size u32 | data's size u32 | term u64 |
	// index u64 | index of the first entry of the same write u64.
	headerBytes = 37
	// zeroedAhead is the step in which a file grows. A write over zeros changes
	// none of the file system's own records, and syncs in half the time.
	zeroedAhead = 256 << 10
)

var order = binary.BigEndian

// segment is one file of consecutive entries.
type segment struct {
	path  string
	first uint64
	// ends holds the offset at which each entry's record ends.
	ends []int64
	// torn is how many bytes followed them when the file was read.
	torn int
}

func (s *segment) next() uint64 { return s.first + uint64(len(s.ends)) }

func (s *segment) size() int64 { return s.start(s.next()) }

func (s *segment) start(index uint64) int64 {
	if index == s.first {
		return 0
	}
	return s.ends[index-s.first-1]
}

func appendRecord(data []byte, entry *raft.Log, writeBegan uint64, salt uint32) []byte {
	start := len(data)
	data = append(data, 0, 0, 0, 0, byte(entry.Type))
	data = order.AppendUint32(order.AppendUint32(data, uint32(len(entry.Extensions))), uint32(len(entry.Data)))
	data = order.AppendUint64(order.AppendUint64(order.AppendUint64(data, entry.Term), entry.Index), writeBegan)
	data = append(append(data, entry.Extensions...), entry.Data...)
	order.PutUint32(data[start:], crc32.Update(salt, crc32.IEEETable, data[start+4:]))
	return data
}

// header is bytes that may be a record's, and what follows them.
type header []byte

func (h header) index() uint64      { return order.Uint64(h[21:]) }
func (h header) writeBegan() uint64 { return order.Uint64(h[29:]) }

// decodeRecord returns the size of the record at the start of data, or 0 if
// there is no whole one. The entry shares data's bytes.
func decodeRecord(data []byte, salt uint32, into *raft.Log) int64 {
	if len(data) < headerBytes {
		return 0
	}
	middle := headerBytes + int64(order.Uint32(data[5:]))
	end := middle + int64(order.Uint32(data[9:]))
	if end > int64(len(data)) || header(data).index() == 0 || order.Uint32(data) != crc32.Update(salt, crc32.IEEETable, data[4:end]) {
		return 0
	}
	*into = raft.Log{
		Type: raft.LogType(data[4]), Term: order.Uint64(data[13:]), Index: header(data).index(),
		Extensions: data[headerBytes:middle:middle], Data: data[middle:end],
	}
	return end
}

// readSegment finds a file's entries, up to the first that is not whole.
func readSegment(path string, salt uint32) (*segment, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s := &segment{path: path}
	for entry := new(raft.Log); ; {
		at := s.size()
		size := decodeRecord(data[at:], salt, entry)
		if size == 0 {
			if wasSynced(data[at:], s.next(), salt) {
				return nil, fmt.Errorf("%s is damaged at byte %d", filepath.Base(path), at)
			}
			s.torn = len(bytes.TrimRight(data[at:], "\x00"))
			return s, nil
		}
		if at == 0 {
			s.first = entry.Index
		} else if entry.Index != s.next() {
			return nil, fmt.Errorf("%s has entry %d in the place of %d", filepath.Base(path), entry.Index, s.next())
		}
		s.ends = append(s.ends, at+size)
	}
}

// wasSynced tells damage from a torn write. The parts of one write reach the
// disk in any order, but a later write begins only after all of them have.
// The index of the bad entry is 0 if it is a file's first, and so unknown.
func wasSynced(rest []byte, bad uint64, salt uint32) bool {
	written := len(bytes.TrimRight(rest, "\x00"))
	for at := 1; at < written && at+headerBytes <= len(rest); at++ {
		h := header(rest[at:])
		// A write holds fewer entries than bytes, which rules out most places cheaply.
		if h.index()-h.writeBegan() > uint64(at) || h.writeBegan() <= bad || decodeRecord(h, salt, new(raft.Log)) == 0 {
			continue
		}
		if bad > 0 || h.index() == h.writeBegan() {
			return true
		}
	}
	return false
}

func (s *segment) read(index uint64, salt uint32, into *raft.Log) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	data := make([]byte, s.start(index+1)-s.start(index))
	if _, err := file.ReadAt(data, s.start(index)); err != nil {
		return err
	}
	if decodeRecord(data, salt, into) == 0 || into.Index != index {
		return fmt.Errorf("%s is damaged at byte %d", s.path, s.start(index))
	}
	return nil
}

// appender writes to the newest segment.
type appender struct {
	file *os.File
	// length is the file's, with the zeros after its last record.
	length int64
	buffer []byte
	// broken says that the file may hold records that the log does not.
	broken error
}

// openAppender cuts off whatever follows a segment's entries.
func openAppender(s *segment) (*appender, error) {
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o600)
	if err != nil {
		return nil, err
	}
	a := &appender{file: file}
	if err := a.cut(s.size()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return a, nil
}

func (a *appender) cut(length int64) error {
	a.length = length
	if err := errors.Join(a.file.Truncate(length), a.file.Sync()); err != nil {
		a.broken = fmt.Errorf("%w: %w", syscall.EIO, err)
	}
	return a.broken
}

// append writes entries at an offset, and returns where each ends.
func (a *appender) append(entries []*raft.Log, at int64, salt uint32) ([]int64, error) {
	if a.broken != nil {
		return nil, a.broken
	}
	data, ends := a.buffer[:0], make([]int64, len(entries))
	for i, entry := range entries {
		if entry.Index != entries[0].Index+uint64(i) {
			return nil, fmt.Errorf("entry %d does not follow entry %d", entry.Index, entries[i-1].Index)
		}
		data = appendRecord(data, entry, entries[0].Index, salt)
		ends[i] = at + int64(len(data))
	}
	if cap(data) <= zeroedAhead {
		a.buffer = data
	}
	if end := at + int64(len(data)); end > a.length {
		a.length = end + zeroedAhead - end%zeroedAhead
		data = append(data, make([]byte, a.length-end)...)
	}
	if _, err := a.file.WriteAt(data, at); err != nil {
		return nil, errors.Join(err, a.cut(at))
	}
	return ends, nil
}

func (a *appender) close() error {
	if a == nil {
		return nil
	}
	return a.file.Close()
}
