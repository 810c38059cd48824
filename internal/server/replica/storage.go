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
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/server/replica/wal"
)

const (
	// layoutVersion covers the files of the directory and the entries' stamps.
	layoutVersion = 1

	layoutFile   = "layout"
	logDir       = "log"
	snapshotsDir = "snapshots" // Raft's choice

	logCacheEntries = 128

	repairAdvice = "if other servers hold the cluster, remove this one with `stint server remove`, empty its data directory and join again; otherwise use `stint backup restore`"
)

var termKey = []byte("CurrentTerm") // Raft's choice

// storage is Raft's log, votes and snapshots on disk.
type storage struct {
	*wal.Log
	lock      io.Closer
	snapshots *raft.FileSnapshotStore
	dir       string
	logger    *slog.Logger
	ctx       context.Context
	halt      func(error)

	// written fires after each attempt to append to the log.
	written   signal
	lastError atomic.Pointer[error]
	// replacing is the first entry that was dropped from the log's end, until the next append.
	replacing atomic.Uint64
}

func openStorage(ctx context.Context, dir string, segmentBytes int64, logger *slog.Logger, halt func(error)) (_ *storage, err error) {
	s := &storage{dir: dir, logger: logger, ctx: ctx, halt: halt}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if s.lock, err = durable.Lock(dir); err != nil {
		return nil, err
	}
	if err := s.open(segmentBytes); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	return s, nil
}

func (s *storage) open(segmentBytes int64) error {
	used, err := s.checkLayout()
	if err != nil {
		return err
	}
	if !used {
		if err := s.create(); err != nil {
			return s.writeError(err)
		}
	}
	// The log goes back no further than one snapshot, so older ones are no use.
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(s.dir, 1, raftLogger(s.logger)); err != nil {
		return err
	}
	s.Log, err = wal.Open(filepath.Join(s.dir, logDir), segmentBytes)
	if lost, ok := errors.AsType[wal.LostEnd](err); ok {
		return fmt.Errorf("%w, or delete %s to start without those entries", s.damaged(logDir, err), lost.Mark)
	} else if err != nil {
		return s.damaged(logDir, err)
	}
	if last, _ := s.LastIndex(); s.Dropped() > 0 {
		s.logger.Warn("dropped an incomplete write from the end of the log; `stint audit` shows the last changes that are kept", "from_entry", last+1, "bytes", s.Dropped())
	}
	return nil
}

// create makes the log and then marks the directory as used, so that a log that
// has been deleted is never taken for a new one.
func (s *storage) create() error {
	if err := wal.Create(filepath.Join(s.dir, logDir)); err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(s.dir, layoutFile), fmt.Appendln(nil, layoutVersion)); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(s.dir))
}

// Close closes the log and releases the directory.
func (s *storage) Close() error { return errors.Join(s.Log.Close(), s.lock.Close()) }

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
	if err := s.Log.SetUint64(termKey, 1); err != nil {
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
		return s.damaged(logDir, err)
	} else if first > covered+1 {
		return s.damaged(snapshotsDir, fmt.Errorf("the log starts at entry %d, and no snapshot covers what came before", first))
	}
	if newest == nil {
		return nil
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
