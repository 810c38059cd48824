package keeper

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/port"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
)

// children matches exits to those who wait for them.
type children struct {
	waiters map[int]func(code int)
	// A child can exit before the loop learns its pid. So while any is expected,
	// exits that nobody waits for are kept.
	expected  int
	unclaimed map[int]earlyExit
	// journal keeps them for the next keeper too.
	journal *reaper.Journal
}

type earlyExit struct {
	code int
	at   time.Time
}

func newChildren(journal *reaper.Journal) children {
	return children{waiters: map[int]func(int){}, unclaimed: map[int]earlyExit{}, journal: journal}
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
// had no waiter. A waiter, like credit, is called while its child is still in the process table.
func (c *children) reap(credit func(pid int)) (strangers bool) {
	for pid, code := proc.Exited(); pid != 0; pid, code = proc.Exited() {
		credit(pid)
		if exited, ok := c.waiters[pid]; ok {
			delete(c.waiters, pid)
			exited(code)
		} else if strangers = true; c.expected > 0 {
			c.unclaimed[pid] = earlyExit{code, time.Now()}
			c.journal.Note(pid, code)
		}
		proc.Reap(pid)
	}
	return strangers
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
	children    *children
	table       *proc.Table
	connections map[uint32]bool
}

// isConnected reports whether a process has a TCP connection.
func (c *census) isConnected(process proc.ID) bool {
	return slices.ContainsFunc(process.Sockets(), func(inode uint32) bool {
		if c.connections == nil {
			c.connections, _ = port.Connections() // the agent tells of a kernel that cannot
		}
		return c.connections[inode]
	})
}

func (c *census) processes(t *task) ([]proc.Process, error) {
	if !t.Group.IsZero() {
		return t.inGroup()
	}
	if !t.running(anyProcess) && !t.adopted && !c.children.orphans() {
		return nil, nil
	}
	if c.table == nil {
		var err error
		if c.table, err = proc.Scan(os.Getpid()); err != nil {
			return nil, err
		}
	}
	return c.table.Family(t.Mark, t.leaders()...), nil
}

// inGroup returns the processes of a task that has a cgroup.
func (t *task) inGroup() (processes []proc.Process, err error) {
	pids, err := t.Group.PIDs()
	listed := make(map[proc.ID]bool, len(pids))
	for _, pid := range pids {
		// One that has just gone still counts, since it may have forked first.
		process, _ := proc.Read(pid)
		listed[process.ID], processes = true, append(processes, process)
	}
	// A group stops listing a process before it has finished exiting, and root
	// can leave its group.
	for _, id := range append(t.seen, t.leaders()...) {
		if listed[id] {
			continue
		}
		if process, err := proc.Read(id.PID); err == nil && process.ID == id && !process.Dead {
			listed[id], processes = true, append(processes, process)
		}
	}
	t.seen = slices.Collect(maps.Keys(listed))
	return processes, err
}
