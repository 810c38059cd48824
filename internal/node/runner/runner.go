// Package runner is the agent's hold on its tasks' processes: it prepares their
// sandboxes, has the keeper start and end them, and reads their logs and use.
//
// Tasks belong to the keeper, a process of its own, and outlive any Runner. A
// task never starts twice, and its end is reported only when all its processes
// are gone and its logs are complete, and again after each restart of the agent
// until it is forgotten.
package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/backlog"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// lastToDie makes the kernel kill a process for want of memory only after all others.
const lastToDie = "-999"

// Runner runs the tasks of one node. Its methods may be called concurrently.
type Runner struct {
	options Options
	dir     protocol.Dir
	build   string
	lock    *os.File
	images  images
	// unprotected is why the process could not be made lastToDie.
	unprotected error

	pending *backlog.Backlog[Status]
	changes chan Status
	closing chan struct{}
	// attached counts the connections to keepers that have not ended for good.
	attached sync.WaitGroup
	starting atomic.Int32

	lastForgotten struct {
		sync.Mutex
		role, path string
	}

	mu     sync.Mutex
	closed bool
	// requests goes to the present keeper. What is lost with one is sent again to the next.
	requests   *backlog.Backlog[protocol.Request]
	keeperPID  int
	old        predecessor
	cgroups    cgroup.Tree
	unenforced []string
	leasesFrom time.Duration
	tasks      map[string]*entry
	// prepared holds the sandboxes that Prepare made, until their tasks start.
	prepared map[string]bool
}

// Open connects to the directory's keeper, starting one if there is none.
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
		requests: backlog.New[protocol.Request](), pending: backlog.New[Status](), changes: make(chan Status, 64),
		closing: make(chan struct{}),
		tasks:   map[string]*entry{}, prepared: map[string]bool{},
	}
	// Reaper and keeper inherit this. Only root may ask for it.
	r.unprotected = os.WriteFile("/proc/self/oom_score_adj", []byte(lastToDie), 0)
	r.storeRenewal(0) // so that its file is there before the disk is full
	if err := r.meetPredecessor(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	conn, welcome, err := r.connect()
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.mu.Lock()
	for _, status := range welcome.Tasks {
		if r.tasks[status.ID] == nil {
			record, _ := dir.ReadRecord(status.ID) // without it, the task can still be stopped and its end reported
			r.find(record, status)
		}
	}
	r.dismissPredecessor()
	r.mu.Unlock()
	r.attach(conn, welcome)
	r.attached.Go(func() { r.stayAttached(conn) })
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
	for path, mode := range map[string]os.FileMode{dir.Keeper(): private, dir.Leases(): private, dir.Records(): private, dir.Tasks(): searchable, path: searchable} {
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
	if r.old.requests != nil {
		r.old.requests.Close()
	}
	r.mu.Unlock()
	r.attached.Wait()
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

// Unenforced says, a sentence each, which limits this node cannot enforce and why.
func (r *Runner) Unenforced() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.cgroups.Unenforced, r.unenforced)
}

// Unprotected returns why agent and keeper are not the last that the kernel kills for memory, or nil.
func (r *Runner) Unprotected() error { return r.unprotected }

// ControlsDevices reports whether a task is kept from the GPUs that are not its own.
func (r *Runner) ControlsDevices() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return controlsDevices(r.cgroups)
}

// nodeFault adds ErrNodeFault to an error's chain, but not to its text.
func nodeFault(err error) error { return fmt.Errorf("%w%.0w", err, ErrNodeFault) }
