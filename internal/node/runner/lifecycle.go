package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// entry is a task from the call of Start until Forget.
type entry struct {
	assignment *Assignment
	status     protocol.Status
	// old is set while its record is that of a predecessor.
	old bool
	// known is set once the task shows in Tasks; until then, verdict is for Start.
	known   bool
	verdict chan error
	// launch, edit and stop are the requests that the keeper may not have seen.
	launch *protocol.Launch
	edit   *protocol.Edit
	stop   *protocol.Stop
	ended  chan struct{}
}

func newEntry(assignment Assignment) *entry {
	assignment.Spend()
	return &entry{assignment: &assignment, verdict: make(chan error, 1), ended: make(chan struct{})}
}

// find takes in a task that was there before the Runner. It needs the lock.
func (r *Runner) find(record protocol.Record, status protocol.Status) *entry {
	record.Launch.ID = status.ID
	e := newEntry(record.Launch.Assignment)
	e.status, e.known, r.tasks[status.ID] = status, true, e
	if status.Exit != nil {
		close(e.ended)
	}
	return e
}

// ask sends a request to a task's keeper. It needs the lock.
func (r *Runner) ask(e *entry, request protocol.Request) {
	if e.old {
		r.old.requests.Add(request)
	} else {
		r.requests.Add(request)
	}
}

func (e *entry) public() Status {
	status := Status{Assignment: e.assignment, Leaving: e.status.Leaving}
	if start := e.status.Start; start != nil {
		status.PID, status.Started = start.Main.PID, time.UnixMilli(start.UnixMilli)
		if !start.Preparing {
			status.MainStarted = time.UnixMilli(cmp.Or(start.MainMilli, start.UnixMilli))
		}
	}
	if exit := e.status.Exit; exit != nil {
		status.Exit = &Exit{Reason: exit.Reason, Code: exit.Code, Message: exit.Message, At: time.UnixMilli(exit.UnixMilli)}
		status.Exit.CPU, status.Exit.PeakBytes, status.Exit.Signal = exit.CPU, exit.PeakBytes, exit.Signal
	}
	return status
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
func (r *Runner) Start(ctx context.Context, task Launch) error {
	e, prepared, err := r.reserve(task.Assignment)
	if err != nil {
		return err
	}
	launch, err := r.stage(ctx, task, prepared)
	if err == nil {
		r.mu.Lock()
		e.launch = launch
		r.requests.Add(protocol.Request{Start: launch})
		r.mu.Unlock()
		r.starting.Add(1)
		defer r.starting.Add(-1)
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

// Starting returns how many tasks wait for the keeper to start them.
func (r *Runner) Starting() int { return int(r.starting.Load()) }

func (r *Runner) reserve(assignment Assignment) (e *entry, prepared bool, err error) {
	id := assignment.ID
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkUnstarted(id); err != nil {
		return nil, false, err
	}
	e, prepared = newEntry(assignment), r.prepared[id]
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
		e.verdict <- e.startFailure(exit)
		return
	}
	if was := e.status; status.Start != nil &&
		(was.Start == nil || was.Start.Preparing != status.Start.Preparing || was.Leaving == nil && status.Leaving != nil) {
		e.status = status
		e.status.Exit = nil
		r.pending.Add(e.public())
	}
	if e.status = status; exit != nil {
		r.pending.Add(e.public())
		close(e.ended)
		r.dismissPredecessor()
		if e.old {
			r.requests.Add(protocol.Request{MemoryBytes: r.keepersMemory()})
		}
	}
	if !e.known && (status.Start != nil || exit != nil) {
		e.known, e.launch = true, nil
		e.verdict <- nil
	}
}

// startFailure makes an error again of what the keeper has put into words.
func (e *entry) startFailure(exit *protocol.Exit) error {
	for _, number := range e.assignment.Ports {
		if err := port.Taken(number); err.Error() == exit.Message {
			return err
		}
	}
	if exit.Reason == job.ReasonNodeFault {
		return nodeFault(errors.New(exit.Message))
	}
	return errors.New(exit.Message)
}

// Stop begins to end a task: its stop delay, its stop signal, and SIGKILL after
// the grace. The first reason stands, and a repeat can only shorten the
// grace. It does nothing to a task that is not in Tasks.
func (r *Runner) Stop(id string, grace time.Duration, reason job.Reason, message string) {
	r.stop(protocol.Stop{ID: id, Grace: grace, Reason: reason, Message: message})
}

// Evict is Stop after the warning that the task's checkpoint asks for. A later Stop cuts the wait short.
func (r *Runner) Evict(id string, grace time.Duration) {
	r.stop(protocol.Stop{ID: id, Grace: grace, Reason: job.ReasonKilled, Warn: true})
}

func (r *Runner) stop(stop protocol.Stop) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.tasks[stop.ID]
	if e == nil || !e.known || e.status.Exit != nil {
		return
	}
	if first := e.stop; first != nil {
		stop.Reason, stop.Message, stop.Grace, stop.Warn = first.Reason, first.Message, min(first.Grace, stop.Grace), first.Warn && stop.Warn
	}
	e.stop = &stop
	r.ask(e, protocol.Request{Stop: e.stop})
}

// SetTimeLimit gives a task in Tasks another time limit, which counts from its
// start, or with 0 none. The keeper stores it.
func (r *Runner) SetTimeLimit(id string, limit time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.tasks[id]
	if e == nil || !e.known || e.status.Exit != nil ||
		e.edit == nil && e.assignment.Config.TimeLimit == limit || e.edit != nil && e.edit.TimeLimit == limit {
		return
	}
	if e.edit = (&protocol.Edit{ID: id, TimeLimit: limit}); e.old {
		r.takeOverSoon()
	} else {
		r.requests.Add(protocol.Request{Edit: e.edit})
	}
}

// RenewLeases makes every lease count from the given time, which must come from
// time.Now in this process. A task whose lease has run out stays ended.
func (r *Runner) RenewLeases(from time.Time) {
	now := uptime() // read first, so that a delay here shortens the lease
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leasesFrom = max(r.leasesFrom, now-time.Since(from))
	r.storeRenewal(r.leasesFrom)
	r.requests.Add(protocol.Request{LeasesFrom: r.leasesFrom})
	if r.old.requests != nil {
		r.old.requests.Add(protocol.Request{LeasesFrom: r.leasesFrom})
	}
}

// Forget drops the record of a task that has ended. Its sandbox and logs stay
// until Remove.
func (r *Runner) Forget(id string) {
	r.mu.Lock()
	e := r.tasks[id]
	ended := e != nil && e.known && e.status.Exit != nil && !r.closed
	record := r.dir.Record(id)
	if ended && e.old {
		record = protocol.DirV1(r.dir).Record(id)
	}
	r.mu.Unlock()
	if !ended {
		return
	}
	r.markForgotten(id, cmp.Or(e.assignment.Role(), noRole))
	if err := os.Remove(record); err != nil && !errors.Is(err, os.ErrNotExist) {
		slog.Warn("cannot delete a task's record", "task", id, "error", err)
	}
	r.mu.Lock()
	delete(r.tasks, id)
	r.mu.Unlock()
}

// markForgotten makes a task's Forgotten. Where it can, that is another name of the
// role's last, since a new inode is the dearest thing that a short task asks of a disk.
func (r *Runner) markForgotten(id, role string) {
	last, mark := &r.lastForgotten, r.dir.Forgotten(id)
	last.Lock()
	defer last.Unlock()
	if last.role != role || os.Link(last.path, mark) != nil {
		if os.Symlink(role, mark) != nil {
			return
		}
	}
	last.role, last.path = role, mark
}
