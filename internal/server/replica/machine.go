package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/codec"
)

// stamp travels beside an entry: the Raft term in which it was planned, then a
// serial number by which its proposer recognises it.
type stamp [16]byte

func (s stamp) term() uint64 { return binary.BigEndian.Uint64(s[:8]) }

// verdict is what became of a committed entry.
type verdict bool

const (
	applied verdict = true
	skipped verdict = false
)

// machine is the state as Raft drives it.
type machine struct {
	logger   *slog.Logger
	halt     func(error)
	halted   bool
	view     atomic.Pointer[state.State]
	advanced signal

	applyEntry func(*state.State, state.Entry) error
	// stuck is why a committed entry could not be applied, which is a bug. The
	// server still votes and keeps the log, so that a leader that is sound keeps
	// its majority; its view stays behind.
	stuck atomic.Pointer[error]
	// upgrading is set while the log is still written in an older format.
	upgrading atomic.Bool

	growth       growth
	lastSnapshot atomic.Pointer[codec.Stats]

	mu     sync.Mutex
	serial uint64
	// proposed holds the views that this server's own entries lead to.
	proposed map[stamp]*state.State
}

func newMachine(logger *slog.Logger, snapshotAfter int64, apply func(*state.State, state.Entry) error, halt func(error)) *machine {
	m := &machine{logger: logger, halt: halt, applyEntry: apply, proposed: map[stamp]*state.State{}}
	m.growth.least, m.growth.due = snapshotAfter, make(chan struct{}, 1)
	m.view.Store(state.New().Freeze())
	return m
}

// expect returns the stamp for an entry that leads to the given view.
func (m *machine) expect(term uint64, view *state.State) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serial++
	var s stamp
	binary.BigEndian.PutUint64(s[:8], term)
	binary.BigEndian.PutUint64(s[8:], m.serial)
	m.proposed[s] = view
	return s[:]
}

func (m *machine) takeProposal(s stamp) *state.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	view := m.proposed[s]
	delete(m.proposed, s)
	return view
}

func (m *machine) forgetProposals() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.proposed)
}

// Apply implements raft.FSM.
func (m *machine) Apply(log *raft.Log) any { return m.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch implements raft.BatchingFSM.
func (m *machine) ApplyBatch(logs []*raft.Log) []any {
	verdicts := make([]any, len(logs))
	before := m.view.Load()
	head := cursor{State: before}
	for i, log := range logs {
		if log.Type != raft.LogCommand || m.stopped() {
			continue
		}
		err := guarded(func() (err error) {
			verdicts[i], err = m.apply(&head, log)
			return err
		})
		if err != nil {
			m.stop(fmt.Errorf("cannot apply log entry %d: %w", log.Index, err))
		}
		m.growth.add(len(log.Data))
	}
	if m.stopped() {
		clear(verdicts)
	} else if head.State != before {
		m.publish(head.frozen())
	}
	return verdicts
}

// unreadable marks an entry that is damaged or of a newer release.
type unreadable struct{ error }

func (m *machine) stop(err error) {
	if _, m.halted = errors.AsType[unreadable](err); m.halted {
		m.halt(err)
		return
	}
	m.logger.Error("this server's state is stuck; it keeps the log and votes, but cannot lead", "error", err, "stack", stackOf(err))
	m.stuck.Store(&err)
}

func (m *machine) stopped() bool { return m.halted || m.stuck.Load() != nil }

// cursor is the state part way through a batch, forked only when written to.
type cursor struct {
	*state.State
	forked bool
}

func (c *cursor) writable() *state.State {
	if !c.forked {
		c.State, c.forked = c.Fork(), true
	}
	return c.State
}

func (c *cursor) frozen() *state.State {
	if c.forked {
		return c.Freeze()
	}
	return c.State
}

func (m *machine) apply(head *cursor, log *raft.Log) (verdict, error) {
	if len(log.Extensions) != len(stamp{}) {
		return skipped, unreadable{fmt.Errorf("its stamp has %d bytes, not %d", len(log.Extensions), len(stamp{}))}
	}
	s := stamp(log.Extensions)
	follows, err := codec.EntryAfter(log.Data)
	if err != nil {
		return skipped, unreadable{err}
	}
	m.upgrading.Store(codec.EntryFormat(log.Data) < codec.EntryVersion)
	view := m.takeProposal(s)
	// Both tests read only the log, so that every server skips alike.
	if s.term() != log.Term || follows != head.Version() {
		m.logger.Info("skipped an entry that was planned on another state",
			"index", log.Index, "planned_term", s.term(), "term", log.Term, "follows", follows, "version", head.Version())
		return skipped, nil
	}
	if view != nil {
		*head = cursor{State: view}
		return applied, nil
	}
	entry, err := codec.DecodeEntry(log.Data)
	if err != nil {
		return skipped, unreadable{err}
	}
	return applied, m.applyEntry(head.writable(), entry)
}

func (m *machine) publish(view *state.State) {
	m.view.Store(view)
	m.advanced.fire()
}

// Restore implements raft.FSM, for a snapshot that the leader sent.
func (m *machine) Restore(source io.ReadCloser) error {
	err := m.load(source)
	if err != nil {
		m.halt(fmt.Errorf("cannot read the leader's snapshot: %w", err))
	}
	return err
}

func (m *machine) load(source io.Reader) error {
	view, stats, err := codec.ReadSnapshot(source)
	if err != nil {
		return err
	}
	m.noteSnapshot("loaded a snapshot", stats)
	m.growth.restart()
	m.stuck.Store(nil)
	m.upgrading.Store(stats.Format < codec.SnapshotVersion)
	m.publish(view)
	return nil
}
