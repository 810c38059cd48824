// Package runner is the agent's hold on its tasks' processes: it prepares their
// sandboxes, has the keeper start and end them, and reads their logs and use.
//
// Tasks belong to the keeper, a process of its own, and outlive any Runner. A
// task never starts twice, and its end is reported only when all its processes
// are gone and its logs are complete, and again after each restart of the agent
// until it is forgotten.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/runner/backlog"
	"github.com/stint-scheduler/stint/internal/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/runner/protocol"
)

// Runner runs the tasks of one node. Its methods may be called concurrently.
type Runner struct {
	options Options
	dir     protocol.Dir
	build   string
	lock    *os.File
	images  images

	pending *backlog.Backlog[Status]
	changes chan Status
	closing chan struct{}
	// detached is closed once the connection to the keeper has ended for good.
	detached chan struct{}

	mu     sync.Mutex
	closed bool
	// requests goes to the present keeper. What is lost with one is sent again to the next.
	requests   *backlog.Backlog[protocol.Request]
	keeperPID  int
	cgroups    cgroup.Tree
	leasesFrom time.Duration
	tasks      map[string]*entry
	// prepared holds the sandboxes that Prepare made, until their tasks start.
	prepared map[string]bool
}

// entry is a task from the call of Start until Forget.
type entry struct {
	status protocol.Status
	// known is set once the task shows in Tasks; until then, verdict is for Start.
	known   bool
	verdict chan error
	// launch and stop are the requests that the keeper may not have seen.
	launch *protocol.Launch
	stop   *protocol.Stop
	ended  chan struct{}
}

func newEntry() *entry { return &entry{verdict: make(chan error, 1), ended: make(chan struct{})} }

func (e *entry) public() Status {
	status := Status{ID: e.status.ID, Meta: e.status.Meta}
	if start := e.status.Start; start != nil {
		status.PID, status.Started = start.Main.PID, time.UnixMilli(start.UnixMilli)
	}
	if exit := e.status.Exit; exit != nil {
		status.Exit = &Exit{Reason: exit.Reason, Code: exit.Code, Message: exit.Message, At: time.UnixMilli(exit.UnixMilli)}
	}
	return status
}

// Open connects to the directory's keeper, starting one if there is none. The
// binary must run keeper.Run when its first argument is keeper.Command.
func Open(options Options) (*Runner, error) {
	build, err := buildID(options)
	if err != nil {
		return nil, err
	}
	dir, err := makeDirs(options.Dir)
	if err != nil {
		return nil, err
	}
	lock, err := lockFile(filepath.Join(dir.Keeper(), "agent.lock"))
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("another agent is using %s; stop it, or give this one a directory of its own", dir)
	} else if err != nil {
		return nil, err
	}
	r := &Runner{
		options: options, dir: dir, build: build, lock: lock,
		pending: backlog.New[Status](), changes: make(chan Status, 64),
		closing: make(chan struct{}), detached: make(chan struct{}),
		tasks: map[string]*entry{}, prepared: map[string]bool{},
	}
	conn, welcome, err := r.connect()
	if err != nil {
		return nil, errors.Join(err, unlock(lock))
	}
	for _, status := range welcome.Tasks {
		e := newEntry()
		e.status, e.known = status, true
		if status.Exit != nil {
			close(e.ended)
		}
		r.tasks[status.ID] = e
	}
	r.attach(conn, welcome)
	go r.stayAttached(conn)
	go r.deliverChanges()
	return r, nil
}

func makeDirs(path string) (protocol.Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, searchable)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", err
	}
	dir := protocol.Dir(path)
	for path, mode := range map[string]os.FileMode{dir.Keeper(): private, dir.Records(): private, dir.Tasks(): searchable, path: searchable} {
		if err := errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode)); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// Close lets go of the keeper and leaves the tasks running. If there are none,
// the keeper has exited by the time that it returns.
func (r *Runner) Close() error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil
	}
	r.closed = true
	close(r.closing)
	r.requests.Close()
	r.mu.Unlock()
	<-r.detached
	r.pending.Close()
	return unlock(r.lock)
}

// Changes delivers each task's start and then its end, from Open until Close.
// Nothing waits for the receiver.
func (r *Runner) Changes() <-chan Status { return r.changes }

func (r *Runner) deliverChanges() {
	defer close(r.changes)
	for status := range r.pending.All() {
		select {
		case r.changes <- status:
		case <-r.closing:
			return
		}
	}
}

// Tasks lists, by id, the tasks that have been started and not forgotten.
func (r *Runner) Tasks() []Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	var statuses []Status
	for _, id := range slices.Sorted(maps.Keys(r.tasks)) {
		if e := r.tasks[id]; e.known {
			statuses = append(statuses, e.public())
		}
	}
	return statuses
}

// Start starts a task, in the sandbox that Prepare made or else in an empty one.
// After an error other than ErrClosed nothing of the task has run, and there is
// nothing to forget. The context bounds only the pulling of an image.
func (r *Runner) Start(ctx context.Context, task Task) error {
	e, prepared, err := r.reserve(task.ID)
	if err != nil {
		return err
	}
	launch, err := r.stage(ctx, task, prepared)
	if err == nil {
		r.mu.Lock()
		e.launch = launch
		r.requests.Add(protocol.Request{Start: launch})
		r.mu.Unlock()
		select {
		case err = <-e.verdict:
		case <-r.closing:
			return ErrClosed
		}
		if err != nil {
			_ = os.Remove(r.dir.Record(task.ID))
		}
	}
	if err != nil {
		r.mu.Lock()
		delete(r.tasks, task.ID)
		r.mu.Unlock()
		close(e.ended)
	}
	return err
}

func (r *Runner) reserve(id string) (e *entry, prepared bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkUnstarted(id); err != nil {
		return nil, false, err
	}
	e, prepared = newEntry(), r.prepared[id]
	r.tasks[id] = e
	delete(r.prepared, id)
	return e, prepared, nil
}

// checkUnstarted needs the lock.
func (r *Runner) checkUnstarted(id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	if r.closed {
		return ErrClosed
	}
	if _, err := os.Lstat(r.dir.Forgotten(id)); err == nil || r.tasks[id] != nil {
		return ErrStarted
	}
	return nil
}

// observe takes in what the keeper says of a task. It needs the lock.
func (r *Runner) observe(status protocol.Status) {
	e := r.tasks[status.ID]
	if e == nil || e.status.Exit != nil {
		return
	}
	exit := status.Exit
	if !e.known && status.Start == nil && exit != nil && (exit.Reason == job.ReasonStartFailed || exit.Reason == job.ReasonNodeFault) {
		e.status, e.launch = status, nil
		if exit.Reason == job.ReasonNodeFault {
			e.verdict <- nodeFault(errors.New(exit.Message))
		} else {
			e.verdict <- errors.New(exit.Message)
		}
		return
	}
	if status.Start != nil && e.status.Start == nil {
		e.status = status
		e.status.Exit = nil
		r.pending.Add(e.public())
	}
	if e.status = status; exit != nil {
		r.pending.Add(e.public())
		close(e.ended)
	}
	if !e.known && (status.Start != nil || exit != nil) {
		e.known, e.launch = true, nil
		e.verdict <- nil
	}
}

// Stop begins to end a task: SIGTERM now, and SIGKILL after the grace, for each
// of its processes. The first reason stands, and a repeat can only shorten the
// grace. It does nothing to a task that is not in Tasks.
func (r *Runner) Stop(id string, grace time.Duration, reason job.Reason, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.tasks[id]
	if e == nil || !e.known || e.status.Exit != nil {
		return
	}
	stop := protocol.Stop{ID: id, Grace: grace, Reason: reason, Message: message}
	if e.stop != nil {
		stop = *e.stop
		stop.Grace = min(stop.Grace, grace)
	}
	e.stop = &stop
	r.requests.Add(protocol.Request{Stop: e.stop})
}

// RenewLeases makes every lease count from the given time, which must come from
// time.Now in this process. A task whose lease has run out stays ended.
func (r *Runner) RenewLeases(from time.Time) {
	now := uptime() // read first, so that a delay here shortens the lease
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leasesFrom = max(r.leasesFrom, now-time.Since(from))
	r.requests.Add(protocol.Request{LeasesFrom: r.leasesFrom})
}

// Forget drops the record of a task that has ended. Its sandbox and logs stay
// until Remove.
func (r *Runner) Forget(id string) {
	r.mu.Lock()
	e := r.tasks[id]
	ended := e != nil && e.known && e.status.Exit != nil && !r.closed
	r.mu.Unlock()
	if !ended {
		return
	}
	// Emptied, because the record holds the task's environment.
	if os.Rename(r.dir.Record(id), r.dir.Forgotten(id)) == nil {
		_ = os.Truncate(r.dir.Forgotten(id), 0)
	} else if err := os.Remove(r.dir.Record(id)); err != nil && !errors.Is(err, os.ErrNotExist) {
		slog.Warn("cannot delete a task's record", "task", id, "error", err)
	}
	r.mu.Lock()
	delete(r.tasks, id)
	r.mu.Unlock()
}

// Unenforced says, a sentence each, which limits this node cannot enforce and why.
func (r *Runner) Unenforced() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := slices.Clone(r.cgroups.Unenforced)
	if len(r.options.GPUs) > 0 && !controlsDevices(r.cgroups) {
		notes = append(notes, "tasks can open GPUs that are not theirs: the device controller needs cgroups and a root agent")
	}
	return notes
}

// nodeFault adds ErrNodeFault to an error's chain, but not to its text.
func nodeFault(err error) error { return fmt.Errorf("%w%.0w", err, ErrNodeFault) }
