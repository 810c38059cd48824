package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/stint-scheduler/stint/internal/durable"
)

const (
	// layoutVersion covers the files of the directory and the entries' stamps.
	layoutVersion = 1

	layoutFile   = "layout"
	logFile      = "log.db"
	snapshotsDir = "snapshots" // Raft's choice

	logCacheEntries = 128

	repairAdvice = "if other servers hold the cluster, remove this one with `stint server remove`, empty its data directory and join again; otherwise use `stint backup restore`"
)

var (
	layoutKey = []byte("StintLayout")
	termKey   = []byte("CurrentTerm") // Raft's choice
)

// storage is Raft's log, votes and snapshots on disk.
type storage struct {
	*raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	dir       string
	logger    *slog.Logger
	ctx       context.Context
	halt      func(error)

	// written fires after each attempt to append to the log.
	written   signal
	lastError atomic.Pointer[error]
}

func openStorage(ctx context.Context, dir string, logger *slog.Logger, halt func(error)) (*storage, error) {
	s := &storage{dir: dir, logger: logger, ctx: ctx, halt: halt}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	used, err := s.checkLayout()
	if err != nil {
		return nil, err
	}
	if err := s.openLog(); errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process", dir)
	} else if err != nil && used {
		return nil, s.damaged(logFile, err)
	} else if err != nil {
		return nil, s.writeError(err)
	}
	if err := s.prepare(used); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// checkLayout reports whether the directory has been used before.
func (s *storage) checkLayout() (bool, error) {
	text, err := os.ReadFile(filepath.Join(s.dir, layoutFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return false, s.damaged(layoutFile, err)
	}
	if version > layoutVersion {
		return false, fmt.Errorf("%s has layout version %d, and this release reads up to %d; upgrade stint", s.dir, version, layoutVersion)
	}
	return true, nil
}

func (s *storage) openLog() (err error) {
	path := filepath.Join(s.dir, logFile)
	if err := checkLogFile(path); err != nil {
		return err
	}
	s.BoltStore, err = raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		// Rebuilding the free list at each start is cheaper than writing it with each entry.
		BoltOptions: &bbolt.Options{Timeout: time.Millisecond, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	return err
}

// checkLogFile walks the file first: given a short one or a bad page, bolt
// panics while opening it for writing, where that cannot be caught.
func checkLogFile(path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page is damaged (%v)", cause)
		}
	}()
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil //nolint:nilerr // prepare knows whether there should be a log
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it has %d bytes of %d", info.Size(), tx.Size())
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

// prepare marks the log and then the directory as used, so that a log that has
// been emptied or deleted is never taken for a new one.
func (s *storage) prepare(used bool) (err error) {
	if _, err := s.GetUint64(layoutKey); err != nil && used {
		return s.damaged(logFile, errors.New("it is missing or empty"))
	}
	if !used {
		if err := s.BoltStore.SetUint64(layoutKey, layoutVersion); err != nil {
			return s.writeError(err)
		}
		if err := durable.WriteFile(filepath.Join(s.dir, layoutFile), fmt.Appendln(nil, layoutVersion)); err != nil {
			return s.writeError(err)
		}
		if err := durable.SyncDir(filepath.Dir(s.dir)); err != nil {
			return err
		}
	}
	// The log goes back no further than one snapshot, so older ones are no use.
	s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(s.dir, 1, raftLogger(s.logger))
	return err
}

func (s *storage) damaged(name string, cause error) error {
	return fmt.Errorf("cannot read %s: %w; %s", filepath.Join(s.dir, name), cause, repairAdvice)
}

// found makes an empty log that of a cluster with one voter.
func (s *storage) found(self raft.Server) error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	if newest, err := s.newestSnapshot(); err != nil || newest != nil || last > 0 {
		return err
	}
	// raft.BootstrapCluster cannot be repeated after a crash between these writes.
	if err := s.BoltStore.SetUint64(termKey, 1); err != nil {
		return s.writeError(err)
	}
	members := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}})
	return s.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: members})
}

func (s *storage) newestSnapshot() (*raft.SnapshotMeta, error) {
	listed, err := s.snapshots.List()
	if len(listed) == 0 {
		return nil, err
	}
	return listed[0], nil
}

// loadSnapshot passes the newest snapshot, if any, to load, and checks that the
// log goes on from there.
func (s *storage) loadSnapshot(load func(io.Reader) error) error {
	newest, err := s.newestSnapshot()
	if err != nil {
		return err
	}
	var covered uint64
	if newest != nil {
		covered = newest.Index
	}
	if err := s.sweepSnapshots(covered); err != nil {
		return err
	}
	if first, err := s.FirstIndex(); err != nil {
		return s.damaged(logFile, err)
	} else if first > covered+1 {
		return s.damaged(snapshotsDir, fmt.Errorf("the log starts at entry %d, and no snapshot covers what came before", first))
	}
	if newest == nil {
		return s.checkLogIsWhole(0)
	}
	name := filepath.Join(snapshotsDir, newest.ID, "state.bin")
	file, err := os.Open(filepath.Join(s.dir, name))
	if err != nil {
		return s.damaged(name, err)
	}
	defer file.Close()
	if err := load(file); err != nil {
		return s.damaged(name, err)
	}
	return s.checkLogIsWhole(covered)
}

// checkLogIsWhole reads the entries after the snapshot, since Raft panics at
// one that it cannot.
func (s *storage) checkLogIsWhole(covered uint64) error {
	last, err := s.LastIndex()
	for index := covered + 1; err == nil && index <= last; index++ {
		if err = s.GetLog(index, new(raft.Log)); err != nil {
			err = fmt.Errorf("entry %d: %w", index, err)
		}
	}
	if err != nil {
		return s.damaged(logFile, err)
	}
	return nil
}

// sweepSnapshots removes those that a crash interrupted, and refuses a newer
// one that Raft passed over because it could not read its description.
func (s *storage) sweepSnapshots(covered uint64) error {
	entries, err := os.ReadDir(filepath.Join(s.dir, snapshotsDir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := filepath.Join(snapshotsDir, entry.Name())
		var term, index uint64
		if strings.HasSuffix(name, ".tmp") {
			if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
				return err
			}
		} else if _, err := fmt.Sscanf(entry.Name(), "%d-%d-", &term, &index); err == nil && index > covered {
			return s.damaged(filepath.Join(name, "meta.json"), errors.New("the snapshot's description is damaged"))
		}
	}
	return nil
}
