package keeper

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

// children matches exits to those who wait for them.
type children struct {
	waiters map[int]func(code int)
	// A child can exit before the loop learns its pid. So while any is expected,
	// exits that nobody waits for are kept.
	expected  int
	unclaimed map[int]earlyExit
}

type earlyExit struct {
	code int
	at   time.Time
}

func newChildren() children {
	return children{waiters: map[int]func(int){}, unclaimed: map[int]earlyExit{}}
}

// expectation spans the time from before a fork until its pid is known.
type expectation struct {
	children *children
	since    time.Time
}

func (c *children) expect() expectation {
	c.expected++
	return expectation{c, time.Now()}
}

// watch calls exited when the child exits, or at once if it already has.
func (e expectation) watch(pid int, exited func(code int)) {
	early, ok := e.children.unclaimed[pid]
	delete(e.children.unclaimed, pid)
	if ok && !early.at.Before(e.since) {
		exited(early.code)
	} else {
		e.children.waiters[pid] = exited
	}
}

func (e expectation) done() {
	if e.children.expected--; e.children.expected == 0 {
		clear(e.children.unclaimed)
	}
}

// reap collects the children that have exited, and reports whether any of them
// had no waiter.
func (c *children) reap() (strangers bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if pid <= 0 {
			return strangers
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		if exited, ok := c.waiters[pid]; ok {
			delete(c.waiters, pid)
			exited(code)
			continue
		}
		strangers = true
		if c.expected > 0 {
			c.unclaimed[pid] = earlyExit{code, time.Now()}
		}
	}
}

// orphans reports whether the keeper may have children that it did not fork.
// The kernel gives those to a subreaper's first thread, and the keeper forks
// from other threads, so one system call usually saves a scan of /proc.
func (*children) orphans() bool {
	if unix.Gettid() != os.Getpid() {
		return true
	}
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL|unix.WNOTHREAD, nil)
	return !errors.Is(err, unix.ECHILD)
}

// census finds tasks' processes, scanning /proc at most once.
type census struct {
	children *children
	table    *proc.Table
}

func (c *census) processes(t *task) ([]proc.ID, error) {
	var ids []proc.ID
	if !t.Group.IsZero() {
		pids, err := t.Group.PIDs()
		for _, pid := range pids {
			// One that has just gone still counts, since it may have forked first.
			process, _ := proc.Read(pid)
			ids = append(ids, process.ID)
		}
		// A group stops listing a process before it has finished exiting, and
		// root can leave its group.
		listed := make(map[proc.ID]bool, len(ids))
		for _, id := range ids {
			listed[id] = true
		}
		for _, id := range append(t.seen, t.main()) {
			if !listed[id] && id.Alive() {
				listed[id], ids = true, append(ids, id)
			}
		}
		t.seen = ids
		return ids, err
	}
	if t.Code != nil && !t.adopted && !c.children.orphans() {
		return nil, nil
	}
	if c.table == nil {
		var err error
		if c.table, err = proc.Scan(os.Getpid()); err != nil {
			return nil, err
		}
	}
	for _, process := range c.table.Family(t.main(), t.Mark) {
		ids = append(ids, process.ID)
	}
	return ids, nil
}
