// Package wal keeps Raft's log and votes on disk, at one sync for each append.
//
// A write that returns nil is durable, and one that fails leaves no trace.
// Opening drops a last write that a crash tore, and refuses any damage.
package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/durable"
)

// Log is a raft.LogStore and a raft.StableStore. It is safe for concurrent use.
type Log struct {
	dir          string
	segmentBytes int64
	dropped      int

	// writing is held throughout a change. Readers do not wait for the disk: they
	// take only mu, and what it guards changes under both.
	writing      sync.Mutex
	manifestFile *os.File
	markFile     *os.File
	tail         *appender // nil while there are no segments

	mu       sync.RWMutex
	manifest manifest
	segments []*segment
}

// Create makes an empty log in dir, unless there is a log already.
func Create(dir string) error {
	path := filepath.Join(dir, manifestName)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return createManifest(path)
}

// Open reads and checks the log in dir. A file of it takes no more entries once
// it has segmentBytes, and is deleted when all of them have been.
func Open(dir string, segmentBytes int64) (_ *Log, err error) {
	l := &Log{dir: dir, segmentBytes: segmentBytes}
	if l.manifestFile, l.manifest, err = openManifest(filepath.Join(dir, manifestName)); err != nil {
		return nil, err
	}
	if err := l.load(); err != nil {
		return nil, errors.Join(err, l.manifestFile.Close())
	}
	return l, nil
}

func (l *Log) load() (err error) {
	m := l.manifest
	for number := m.Head; number < m.Head+m.Segments; number++ {
		s, err := readSegment(l.path(number), m.Salt)
		if err != nil {
			return err
		}
		if before := l.last(); len(l.segments) > 0 && (before == 0 || len(s.ends) > 0 && s.first != before+1) {
			return fmt.Errorf("%s is damaged or cut short", filepath.Base(l.path(number-1)))
		} else if len(s.ends) == 0 {
			s.first = max(before+1, m.First)
		}
		l.segments = append(l.segments, s)
	}
	if l.last() < m.Reached {
		return fmt.Errorf("it is damaged or cut short: it ends at entry %d, and had %d", l.last(), m.Reached)
	}
	if err := l.checkMark(); err != nil {
		return err
	}
	if m.Segments > 0 {
		if l.tail, err = openAppender(l.newest()); err != nil {
			return err
		}
		l.dropped = l.newest().torn
	}
	// A release that keeps no mark may have had the log since, and has dropped the stamp.
	if m.Stamp == 0 {
		if err := l.commit(m, l.segments); err != nil {
			return errors.Join(err, l.tail.close())
		}
	}
	l.mark()
	// A crash may have left files that were on their way in or out.
	files, _ := os.ReadDir(l.dir)
	for _, file := range files {
		path := filepath.Join(l.dir, file.Name())
		if filepath.Ext(path) == segmentSuffix && !slices.ContainsFunc(l.segments, func(s *segment) bool { return s.path == path }) {
			os.Remove(path)
		}
	}
	return nil
}

func (l *Log) path(number uint64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%010d%s", number, segmentSuffix))
}

// Close makes the mark durable.
func (l *Log) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, _ = l.markFile.Sync(), l.markFile.Close()
	return errors.Join(l.tail.close(), l.manifestFile.Close())
}

// commit makes a manifest durable, and then shows readers its segments.
func (l *Log) commit(m manifest, segments []*segment) error {
	m.Segments, m.Stamp = uint64(len(segments)), rand.Uint64()|1
	if err := m.write(l.manifestFile); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.manifest, l.segments = m, segments
	return nil
}

func (l *Log) newest() *segment { return l.segments[len(l.segments)-1] }

// last returns the index of the last entry, or 0 if there is none.
func (l *Log) last() uint64 {
	if len(l.segments) == 0 || l.newest().next() <= l.manifest.First {
		return 0
	}
	return l.newest().next() - 1
}

// find returns the position of the segment that holds an entry.
func (l *Log) find(index uint64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next() > index })
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return min(l.manifest.First, l.last()), nil
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.last(), nil
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, into *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if index == 0 || index < l.manifest.First || index > l.last() {
		return raft.ErrLogNotFound
	}
	return l.segments[l.find(index)].read(index, l.manifest.Salt, into)
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore. Raft skips indexes only when a snapshot
// covers them, so after a gap the earlier entries are dropped.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	defer l.mark()
	var err error
	switch first, last := entries[0].Index, l.last(); {
	case first <= last:
		return fmt.Errorf("the log has entry %d already", first)
	case last == 0 || first > last+1:
		var dropped []*segment
		if dropped, err = l.clear(); err == nil {
			remove(dropped)
			err = l.addSegment(first)
		}
	case l.newest().size() >= l.segmentBytes:
		err = l.addSegment(first)
	}
	if err != nil {
		return err
	}
	s := l.newest()
	ends, err := l.tail.append(entries, s.size(), l.manifest.Salt)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.ends = append(s.ends, ends...)
	return nil
}

func (l *Log) addSegment(first uint64) error {
	m := l.manifest
	if m.Reached = l.last(); m.Segments == 0 {
		m.First = first
	}
	s := &segment{path: l.path(m.Head + m.Segments), first: first}
	tail, err := openAppender(s)
	if err != nil {
		return err
	}
	if err = durable.SyncDir(l.dir); err == nil {
		err = l.commit(m, append(l.segments, s))
	}
	if err == nil {
		l.tail, tail = tail, l.tail
	}
	return errors.Join(err, tail.close())
}

// DeleteRange implements raft.LogStore, for a range at either end of the log.
func (l *Log) DeleteRange(from, to uint64) error {
	dropped, err := l.drop(from, to)
	remove(dropped) // which can be slow, so appends do not wait for it
	return err
}

func (l *Log) drop(from, to uint64) (dropped []*segment, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	defer l.mark()
	m, last := l.manifest, l.last()
	switch {
	case from > min(to, last) || to < m.First:
		return nil, nil
	case from <= m.First && to >= last:
		return l.clear()
	case from <= m.First:
		kept := l.find(to + 1)
		dropped = l.segments[:kept]
		m.Head, m.First, m.Reached = m.Head+uint64(kept), to+1, last
		if err := l.commit(m, slices.Clone(l.segments[kept:])); err != nil {
			return nil, err
		}
		return dropped, nil
	case to >= last:
		return nil, l.truncate(from)
	}
	return nil, fmt.Errorf("entries %d to %d are in the middle of the log", from, to)
}

func (l *Log) clear() (dropped []*segment, err error) {
	if dropped = l.segments; len(dropped) == 0 {
		return nil, nil
	}
	m := l.manifest
	m.Head, m.First, m.Reached = m.Head+m.Segments, 0, 0
	if err := l.commit(m, nil); err != nil {
		return nil, err
	}
	err, l.tail = l.tail.close(), nil
	return dropped, err
}

// truncate drops an entry other than the first, and all after it. A crash part
// way leaves the log's start whole, and some of what was to go.
func (l *Log) truncate(from uint64) error {
	m, kept := l.manifest, l.find(from)+1
	s, dropped := l.segments[kept-1], l.segments[kept:]
	tail, err := openAppender(s)
	if err != nil {
		return err
	}
	m.Reached = from - 1
	if err := l.commit(m, slices.Clone(l.segments[:kept])); err != nil {
		return errors.Join(err, tail.close())
	}
	remove(dropped)
	l.mu.Lock()
	s.ends = s.ends[:from-s.first]
	l.mu.Unlock()
	l.tail, tail = tail, l.tail
	return errors.Join(l.tail.cut(s.size()), tail.close())
}

// remove deletes files that the manifest no longer names. It needs no sync, and
// may fail: the next Open deletes any that are left.
func remove(segments []*segment) {
	for _, s := range segments {
		os.Remove(s.path)
	}
}
