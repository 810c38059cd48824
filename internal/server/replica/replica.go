// Package replica keeps one server's copy of the state in step with the others
// through Raft, and runs the engine while that server leads.
//
// Nothing is acknowledged, and no view is handed out, before it is committed.
// The engine runs ahead of the log; on any doubt it is thrown away.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var (
	// ErrNotLeader means that nothing happened.
	ErrNotLeader = errors.New("this server does not lead the cluster now; try again")
	// ErrUnknownOutcome means that a change may or may not take effect.
	ErrUnknownOutcome = errors.New("the change was not confirmed, and may or may not take effect")
)

// DefaultElectionTimeout is how long a leader may be silent, or out of touch
// with a majority, before it is replaced.
const DefaultElectionTimeout = 500 * time.Millisecond

const defaultSnapshotAfter = 8 << 20

// Config says where a replica lives and how it reaches the others.
type Config struct {
	// Dir holds the log and the snapshots.
	Dir string
	// Name is this server's, unique in the cluster.
	Name string
	// Network connects the servers. Without one the replica stays alone.
	Network Network
	// Found starts a new cluster with this server as its only voter, unless Dir
	// holds one already. Otherwise an empty replica waits to be added to one.
	Found bool
	// AskFormat asks another server which version of the log it reads. Only a
	// replica with a Network needs it.
	AskFormat func(context.Context, Member) (int, error)
	// AskClock asks another server for its ReadClock, and is needed likewise.
	AskClock func(context.Context, Member) (Reading, error)
	// Clock is the machine's if nil.
	Clock  Clock
	Engine engine.Options
	Logger *slog.Logger

	// ElectionTimeout is DefaultElectionTimeout if zero.
	ElectionTimeout time.Duration
	// SnapshotAfter is the least amount of log, in bytes, between two
	// snapshots; 8 MiB if zero.
	SnapshotAfter int64

	// Tests plant bugs here.
	newEngine func(*state.State, state.Time, engine.Options) *engine.Engine
	step      func(*engine.Engine) error
	apply     func(*state.State, state.Entry) error
}

// Replica is one server's copy of the state.
type Replica struct {
	config    Config
	raft      *raft.Raft
	storage   *storage
	machine   *machine
	transport raft.Transport
	time      timekeeper

	// ctx ends, with a cause, when the replica is closed or halts.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once

	// changed fires when Raft's role, leader or members change, and when a term
	// of this server's starts or ends.
	changed signal
	// unreached has the term in which a heartbeat to a server last failed, by its id.
	unreached sync.Map

	mu       sync.Mutex
	term     *Term
	leadFunc []func(*Term)

	breaker breaker
	// declined is why this server does not lead, though it has been elected.
	declined atomic.Pointer[error]

	snapshotting sync.Mutex
}

var errClosed = errors.New("the server is stopping")

// Open loads the replica in config.Dir and starts it.
func Open(config Config) (*Replica, error) {
	if config.ElectionTimeout == 0 {
		config.ElectionTimeout = DefaultElectionTimeout
	}
	if config.SnapshotAfter == 0 {
		config.SnapshotAfter = defaultSnapshotAfter
	}
	if config.step == nil {
		config.newEngine, config.step, config.apply = engine.New, (*engine.Engine).Step, (*state.State).ApplyEntry
	}
	if config.Clock == nil {
		config.Clock = machineClock
	}
	r := &Replica{config: config, time: timekeeper{clock: config.Clock}}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.machine = newMachine(config.Logger, config.SnapshotAfter, config.apply, r.stop)
	var err error
	if r.storage, err = openStorage(r.ctx, config.Dir, config.SnapshotAfter/2, config.Logger, r.stop); err != nil {
		return nil, err
	}
	if err := r.start(); err != nil {
		r.stop(err)
		return nil, errors.Join(err, r.storage.Close())
	}
	r.workers.Go(r.leadWhenElected)
	r.workers.Go(r.snapshotWhenDue)
	r.workers.Go(r.compareClocks)
	r.workers.Go(func() {
		// A halted replica must not vote or accept entries either.
		<-r.ctx.Done()
		_ = r.raft.Shutdown().Error() // always nil
	})
	return r, nil
}

func (r *Replica) start() error {
	// Raft would fall back to an older snapshot, or none, and only log why.
	if err := r.storage.loadSnapshot(r.machine.load); err != nil {
		return err
	}
	logger := raftLogger(r.config.Logger)
	r.transport = newTransport(r.config.Network, r.config.Name, logger)
	timeout := r.config.ElectionTimeout
	config := &raft.Config{
		ProtocolVersion:          raft.ProtocolVersionMax,
		LocalID:                  raft.ServerID(r.config.Name),
		Logger:                   logger,
		HeartbeatTimeout:         timeout + 1,
		ElectionTimeout:          timeout + 1,
		LeaderLeaseTimeout:       timeout,
		CommitTimeout:            100 * time.Millisecond,
		MaxAppendEntries:         64,
		SnapshotInterval:         24 * time.Hour,
		SnapshotThreshold:        math.MaxUint64, // snapshotWhenDue decides
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
	}
	logs, err := raft.NewLogCache(logCacheEntries, r.storage)
	if err != nil {
		return err
	}
	if r.config.Found {
		if err := r.storage.found(raft.Server{ID: config.LocalID, Address: r.transport.LocalAddr()}); err != nil {
			return err
		}
	}
	if r.raft, err = raft.NewRaft(config, r.machine, logs, r.storage, r.storage.snapshots, r.transport); err != nil {
		return fmt.Errorf("cannot start from %s: %w", r.config.Dir, err)
	}
	if screened, ok := r.transport.(screenedTransport); ok {
		r.workers.Go(func() { r.screen(screened) })
	}
	r.raft.RegisterObserver(raft.NewObserver(nil, false, func(seen *raft.Observation) bool {
		r.noteContact(seen)
		r.changed.fire()
		return false
	}))
	if r.alone() {
		// Shortening the timeout, by however little, makes Raft look for a leader
		// at once; a lone voter has nobody to wait for.
		reloaded := r.raft.ReloadableConfig()
		reloaded.HeartbeatTimeout = timeout
		return r.raft.ReloadConfig(reloaded)
	}
	return nil
}

// Close stops the replica and releases its directory.
func (r *Replica) Close() error {
	var err error
	r.closing.Do(func() {
		r.stop(errClosed)
		r.workers.Wait()
		err = r.storage.Close()
	})
	return err
}

// Done is closed when the replica has been closed or has halted.
func (r *Replica) Done() <-chan struct{} { return r.ctx.Done() }

// Err says why the replica halted: a log that it cannot follow, or a broken
// disk. It is nil while the replica runs, and after a plain Close.
func (r *Replica) Err() error {
	if err := context.Cause(r.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// View returns the newest state that this server knows to be committed.
func (r *Replica) View() *state.State { return r.machine.view.Load() }

// Watch returns View, and a channel that is closed when there is a newer one.
func (r *Replica) Watch() (*state.State, <-chan struct{}) {
	next := r.machine.advanced.next()
	return r.View(), next
}

// Current returns a view that holds everything acknowledged before the call.
// Only the leader can; it asks a majority whether it still leads.
func (r *Replica) Current(ctx context.Context) (*state.State, error) {
	term, err := r.leading()
	if err != nil {
		return nil, err
	}
	if err := term.confirm(ctx); err != nil {
		return nil, err
	}
	return r.View(), nil
}

// Do runs fn on the leader's engine. It returns fn's error once fn's commands,
// and all before them, have committed; View then includes them.
func (r *Replica) Do(ctx context.Context, fn func(*engine.Engine) error) error {
	term, err := r.leading()
	if err != nil {
		return err
	}
	return term.do(ctx, fn, true)
}

func (r *Replica) leading() (*Term, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term == nil {
		return nil, ErrNotLeader
	}
	return r.term, nil
}

// await waits for a future of Raft's, some of which never resolve if it stops.
func (r *Replica) await(ctx context.Context, future raft.Future) error {
	result := make(chan error, 1)
	go func() { result <- future.Error() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.ctx.Done():
		return raft.ErrRaftShutdown
	}
}
