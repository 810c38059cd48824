package replica

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// trimChunk is how many entries one transaction deletes; appends wait for it.
const trimChunk = 256

// trouble returns the error of the last write, if it failed.
func (s *storage) trouble() error {
	if err := s.lastError.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *storage) writeError(err error) error {
	return fmt.Errorf("cannot write to %s: %w; free some space there", s.dir, err)
}

// note keeps the outcome of a write. A full disk can be outlived; after an I/O
// error there is no knowing what the disk holds.
func (s *storage) note(err error) error {
	if err == nil {
		s.lastError.Store(nil)
		return nil
	}
	if errors.Is(err, syscall.EIO) {
		s.halt(fmt.Errorf("the disk under %s is failing: %w", s.dir, err))
	}
	err = s.writeError(err)
	s.lastError.Store(&err)
	return err
}

// StoreLog implements raft.LogStore.
func (s *storage) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements raft.LogStore.
func (s *storage) StoreLogs(logs []*raft.Log) error {
	defer s.written.fire()
	return s.note(s.BoltStore.StoreLogs(logs))
}

// DeleteRange implements raft.LogStore. The start of the log is trimmed a
// little at a time; its end must go at once, or a crash would leave a hole.
func (s *storage) DeleteRange(from, to uint64) error {
	last, err := s.LastIndex()
	for ; err == nil && to < last && to-from > trimChunk; from += trimChunk {
		err = s.BoltStore.DeleteRange(from, from+trimChunk-1)
	}
	if err != nil {
		return err
	}
	return s.BoltStore.DeleteRange(from, to)
}

// SetUint64 implements raft.StableStore. Raft panics if it cannot record a new
// term, so this waits for room on the disk instead.
func (s *storage) SetUint64(key []byte, value uint64) error {
	if stored, err := s.GetUint64(key); value == stored && (err == nil || errors.Is(err, raftboltdb.ErrKeyNotFound)) {
		return nil
	}
	for {
		err := s.note(s.BoltStore.SetUint64(key, value))
		if err == nil {
			return nil
		}
		s.logger.Error("cannot take part in elections", "error", err)
		select {
		case <-time.After(time.Second):
		case <-s.ctx.Done():
			runtime.Goexit() // one of Raft's goroutines, which is being shut down
		}
	}
}
