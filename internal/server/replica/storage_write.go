package replica

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// trouble returns the error of a write that failed, until an append succeeds.
func (s *storage) trouble() error { return load(&s.lastError) }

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

// StoreLogs implements raft.LogStore. A follower that has dropped a deposed
// leader's entries, and then fails to store those that replace them, goes on as
// if it still had the old ones. So that append waits for room on the disk.
func (s *storage) StoreLogs(logs []*raft.Log) error {
	defer s.written.fire()
	store := func() error { return s.Log.StoreLogs(logs) }
	if len(logs) > 0 && s.replacing.Swap(0) == logs[0].Index {
		s.insist("cannot follow the leader", store)
		return s.note(nil)
	}
	return s.note(store())
}

// DeleteRange implements raft.LogStore.
func (s *storage) DeleteRange(from, to uint64) error {
	last, _ := s.LastIndex() // it never fails
	if err := s.Log.DeleteRange(from, to); err != nil {
		return s.note(err)
	}
	if to >= last {
		s.replacing.Store(from)
	}
	return nil
}

// Set implements raft.StableStore.
func (s *storage) Set(key, value []byte) error {
	if err := s.Log.Set(key, value); err != nil {
		return s.note(err)
	}
	return nil
}

// SetUint64 implements raft.StableStore. Raft panics if it cannot record a new
// term, so this waits for room on the disk instead.
func (s *storage) SetUint64(key []byte, value uint64) error {
	s.insist("cannot take part in elections", func() error { return s.Log.SetUint64(key, value) })
	return nil
}

// insist repeats a write until it succeeds.
func (s *storage) insist(complaint string, write func() error) {
	for err := write(); err != nil; err = write() {
		s.logger.Error(complaint, "error", s.note(err))
		select {
		case <-time.After(time.Second):
		case <-s.ctx.Done():
			runtime.Goexit() // one of Raft's goroutines, which is being shut down
		}
	}
}
