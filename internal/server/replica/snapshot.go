package replica

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

const (
	// entryOverhead is added to each entry's size, since many small entries take
	// more disk and replay time than their bytes.
	entryOverhead = 1024
	// logPerSnapshot is how many times a snapshot's size the log may grow before
	// the next, so that snapshots cost a fixed share of the work at any size.
	logPerSnapshot = 4
	// mostPutOff is how many snapshots an unfinished upgrade may hold up, before the disk matters more.
	mostPutOff = 64
)

// growth measures the log since the last snapshot.
type growth struct {
	least int64
	due   chan struct{}

	mu      sync.Mutex
	bytes   int64
	allowed int64
}

func (g *growth) add(size int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bytes += int64(size) + entryOverhead
	if g.bytes >= max(g.least, g.allowed) {
		g.bytes = 0
		poke(g.due)
	}
}

func (g *growth) restart() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bytes = 0
}

// scale sets how far the log may grow after a snapshot. A regular state is small
// once compressed and no quicker to write, so its plain size counts too.
func (g *growth) scale(last codec.Stats) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.allowed = max(logPerSnapshot*last.Bytes, last.Uncompressed/2)
}

func (r *Replica) snapshotWhenDue() {
	for putOff := 0; ; {
		select {
		case <-r.ctx.Done():
			return
		case <-r.machine.growth.due:
			// An older server could read no snapshot of ours, nor could this one if it went back.
			if r.machine.upgrading.Load() && putOff < mostPutOff {
				putOff++
				r.config.Logger.Warn("the log is not trimmed until every server is upgraded")
				continue
			}
			if _, err := r.Snapshot(r.ctx); err != nil && r.ctx.Err() == nil {
				r.config.Logger.Error("cannot take a snapshot, so the log keeps growing", "error", err)
			}
		}
	}
}

// Snapshot writes the state to disk and trims the log. Scheduling carries on.
func (r *Replica) Snapshot(ctx context.Context) (codec.Stats, error) {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	// Keep the log back to the previous snapshot, so that a follower that is
	// still loading that one can go on from there.
	// At other times none is kept: what precedes a leader's snapshot is stale.
	config := r.raft.ReloadableConfig()
	defer r.raft.ReloadConfig(config) //nolint:errcheck // it was valid before
	config.TrailingLogs = 1
	if previous, err := r.storage.newestSnapshot(); err != nil {
		return codec.Stats{}, err
	} else if len(r.members()) > 1 {
		config.TrailingLogs = r.raft.LastIndex()
		if previous != nil {
			config.TrailingLogs -= previous.Index
		}
	}
	if err := r.raft.ReloadConfig(config); err != nil {
		return codec.Stats{}, err
	}
	if err := r.await(ctx, r.raft.Snapshot()); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return codec.Stats{}, err
	}
	return r.LastSnapshot(), nil
}

// LastSnapshot describes the snapshot that this server last wrote or loaded.
func (r *Replica) LastSnapshot() codec.Stats {
	if stats := r.machine.lastSnapshot.Load(); stats != nil {
		return *stats
	}
	return codec.Stats{}
}

// Snapshot implements raft.FSM.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.stopped() {
		return nil, errors.New("the server's state is behind its log")
	}
	m.growth.restart()
	return snapshot{m, m.view.Load()}, nil
}

type snapshot struct {
	machine *machine
	view    *state.State
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	stats, err := codec.WriteSnapshot(sink, s.view)
	if err != nil {
		return err
	}
	s.machine.noteSnapshot("wrote a snapshot", stats)
	return nil
}

func (snapshot) Release() {}

func (m *machine) noteSnapshot(message string, stats codec.Stats) {
	m.lastSnapshot.Store(&stats)
	m.growth.scale(stats)
	m.logger.Info(message, "version", stats.Version, "tasks", stats.Tasks, "bytes", stats.Bytes, "ratio", stats.Ratio(), "took", stats.Took)
}
