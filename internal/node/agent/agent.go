// Package agent makes a node run what the leader wants it to run, and reports
// what becomes of it. The processes belong to the keeper, so the agent can stop
// or die without disturbing them.
//
// It stops a task on the server's word only when that word comes from its own
// cluster, in the present session, after a complete desired set. It forgets an
// ended task only when the server has committed that end.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
)

// devStopGrace caps the kill grace of tasks that stop with a dev agent.
const devStopGrace = 5 * time.Second

// Agent is one node's agent.
type Agent struct {
	config Config
	log    *slog.Logger
	node   atomic.Pointer[node]
	policy policy
	binary string // what tasks see as STINT_BIN
	runner *runner.Runner

	guard     portGuard
	inventory inventory

	ready     chan struct{}
	readyOnce sync.Once
	// workers counts all that uses the runner, so that it closes last.
	workers sync.WaitGroup
	// unsent and tasksChanged wake the session and the measurer of slack.
	unsent, tasksChanged signal

	mu       sync.Mutex
	identity identity
	term     uint64 // the highest seen
	tasks    map[state.TaskID]*task
	outbox   []report
	lease    lease
	slack    offer
	// directory has the endpoints that tasks' templates read.
	directory directory
	// rendering holds, for each role, a place for the one template of its that is being rendered.
	rendering map[string]chan struct{}
	// pins are the tasks' questions which image to run.
	pins map[state.TaskID]pin
	// endSession ends the present session, so that the next has a new hello.
	endSession context.CancelCauseFunc
}

// signal wakes one goroutine. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New checks a configuration, and adopts the tasks that an earlier agent left
// in its directory. Run must follow, which releases what New has taken.
func New(config Config) (_ *Agent, err error) {
	a := &Agent{
		config: config, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		ready: make(chan struct{}), unsent: make(signal, 1), tasksChanged: make(signal, 1),
		tasks: map[state.TaskID]*task{}, pins: map[state.TaskID]pin{}, rendering: map[string]chan struct{}{}, endSession: func(error) {},
		lease: lease{renewed: make(chan struct{})}, directory: directory{jobs: map[string]*listing{}},
	}
	if a.policy, err = newPolicy(config, os.Geteuid()); err != nil {
		return nil, err
	}
	if a.config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return nil, err
	}
	if err := cmp.Or(os.MkdirAll(a.config.DataDir, 0o711), os.MkdirAll(a.path(healthyDir), 0o700)); err != nil {
		return nil, err
	}
	if a.config.root == nil {
		a.config.root = os.DirFS("/")
	}
	if a.config.space == nil {
		a.config.space = logfile.Space
	}
	described, err := describeNode(a.config, a.config.root)
	if err != nil {
		return nil, err
	}
	a.node.Store(&described)
	options, err := a.config.runnerOptions(&described)
	if err != nil {
		return nil, err
	}
	if a.identity, err = loadIdentity(a.path(identityFile), config.Name); err != nil {
		return nil, err
	}
	if err := a.identity.upgrade(a.path(identityFile)); err != nil {
		return nil, err
	}
	if a.binary, err = lastingBinary(a.path("bin")); err != nil {
		return nil, fmt.Errorf("keep a copy of the binary for tasks: %w", err)
	}
	options.Binary = a.binary
	if a.runner, err = runner.Open(options); err != nil {
		return nil, err
	}
	a.adopt()
	a.deleteLeftSecrets()
	return a, nil
}

func (a *Agent) path(names ...string) string {
	return filepath.Join(a.config.DataDir, filepath.Join(names...))
}

// Ready is closed once the cluster has first accepted the node.
func (a *Agent) Ready() <-chan struct{} { return a.ready }

// Notes says what this node does not enforce or offer.
func (a *Agent) Notes() []string {
	n := a.node.Load()
	notes := append(a.runner.Unenforced(), n.notes...)
	if len(n.offered) > 0 && !a.runner.ControlsDevices() {
		notes = append(notes, "tasks can open GPUs that are not theirs: the device controller needs cgroups and a root agent")
	}
	if err := a.runner.Unprotected(); err != nil && !a.policy.ownUser {
		notes = append(notes, fmt.Sprintf("agent and keeper are not the last to be killed for memory: %v; give the agent CAP_SYS_RESOURCE", err))
	}
	if _, err := port.Listeners(); err != nil && !a.policy.ownUser {
		notes = append(notes, fmt.Sprintf("tasks can take each other's ports unnoticed: %v; load the kernel's tcp_diag", err))
	}
	return notes
}

// Run serves the cluster until ctx ends, or until the node turns out to belong
// to another cluster or to be described wrongly. Tasks outlive it, unless this
// is a dev agent.
func (a *Agent) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	a.mu.Lock()
	for _, t := range a.tasks {
		if t.phase == started {
			a.watch(ctx, t)
		}
	}
	a.resumeTemplates(ctx)
	a.mu.Unlock()
	var changes sync.WaitGroup
	changes.Go(func() {
		for status := range a.runner.Changes() {
			a.observe(ctx, status)
		}
	})
	a.workers.Go(func() { a.collectSandboxes(ctx) })
	a.workers.Go(func() { a.guardDisk(ctx) })
	a.workers.Go(func() { a.measureSlack(ctx) })
	a.workers.Go(func() { a.guardPorts(ctx) })
	a.workers.Go(func() { a.watchGPUs(ctx) })
	a.workers.Go(func() { a.watchVolumes(ctx) })

	err := a.stayConnected(ctx)

	// Under the lock, so that no watcher is added once the wait has begun.
	a.mu.Lock()
	cancel()
	a.mu.Unlock()
	a.workers.Wait()
	if a.config.Dev && !a.config.LeaveTasks {
		a.stopEverything()
	}
	err = errors.Join(err, a.runner.Close())
	changes.Wait()
	return err
}

// stopEverything ends all tasks so that they run again. Their records wait for
// the next start: reported now, they would only be placed here again.
func (a *Agent) stopEverything() {
	running := func() (count int) {
		for _, status := range a.runner.Tasks() {
			if status.Exit == nil {
				count++
			}
		}
		return count
	}
	a.mu.Lock()
	for _, t := range a.tasks {
		a.runner.Stop(t.ID, min(t.Config.KillGrace, devStopGrace), job.ReasonAgentStopped, "stint dev was stopped")
	}
	a.mu.Unlock()
	unkillable := time.After(2 * devStopGrace)
	for running() > 0 {
		select {
		case <-a.tasksChanged:
		case <-unkillable:
			a.log.Warn("some tasks have not gone, though they were killed", "tasks", running())
			return
		}
	}
}

// sleep waits, and reports whether ctx has outlasted the wait.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
