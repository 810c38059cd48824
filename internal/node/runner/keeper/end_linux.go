package keeper

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	never = time.Duration(math.MaxInt64)
	// The end of a process that is not the keeper's child sends no signal, so
	// an ending task is looked at again after a time that grows between these.
	leastPatience, mostPatience = 10 * time.Millisecond, time.Second
)

var errLeaseExpired = errors.New("its lease ran out while the node was cut off from the servers")

func (k *keeper) leaseLeft(t *task) time.Duration {
	if t.Launch.Lease == 0 {
		return never
	} else if k.leasesFrom == 0 {
		return 0
	}
	return t.Launch.Lease - (proc.Uptime() - k.leasesFrom)
}

func (t *task) timeLeft() time.Duration {
	if t.Launch.TimeLimit == 0 || t.Start == nil {
		return never
	}
	return t.Launch.TimeLimit - (proc.Uptime() - t.Start.Uptime)
}

// end begins to end a task. The first reason stands; a later call can only
// bring SIGKILL forward.
func (k *keeper) end(t *task, reason job.Reason, message string, grace time.Duration) {
	now := proc.Uptime()
	killAt := now + min(grace, never-now)
	if t.finishing || t.Ending != nil && t.Ending.KillAt <= killAt {
		return
	}
	if t.Ending == nil {
		t.Ending = &protocol.Ending{Reason: reason, Message: message}
	}
	t.Ending.KillAt = killAt
	t.unnoted = true
	k.due[t] = struct{}{}
}

func (k *keeper) mainExited(t *task, code int) {
	t.Code, t.unnoted, t.warned, t.patience = &code, true, false, 0
	switch {
	case code == protocol.UnknownCode && t.Launch.Lease > 0:
		k.end(t, job.ReasonLeaseExpired, "the keeper that held its lease died", 0)
	case code == protocol.UnknownCode:
		k.end(t, job.ReasonMissing, "its exit code was lost with the keeper that started it", t.Launch.KillGrace)
	case t.Ending == nil:
		k.end(t, job.ReasonExited, describeCode(code), t.Launch.KillGrace)
	}
	k.due[t] = struct{}{}
	for c := range k.commands {
		if c.task == t {
			c.kill()
		}
	}
}

// advance does whatever is due for a task, and sets its timer for the next thing.
func (k *keeper) advance(t *task, census *census) {
	if t.launching || t.finishing {
		return
	}
	wait := k.leaseLeft(t)
	if wait <= 0 {
		k.end(t, job.ReasonLeaseExpired, errLeaseExpired.Error(), min(t.Launch.KillGrace, protocol.LeaseGrace))
		wait = never
	}
	if left := t.timeLeft(); t.Ending == nil && left <= 0 {
		k.end(t, job.ReasonTimeLimit, fmt.Sprintf("ran longer than its time limit of %s", t.Launch.TimeLimit), t.Launch.KillGrace)
	} else if t.Ending == nil {
		wait = min(wait, left)
	}
	if t.Ending != nil {
		processes, err := census.processes(t)
		if err != nil {
			slog.Error("cannot list a task's processes", "task", t.Launch.ID, "error", err)
		} else if t.Code != nil && len(processes) == 0 && t.commands == 0 {
			k.finish(t)
			return
		}
		if t.unnoted {
			t.unnoted = false
			k.note(t, protocol.Record{Ending: t.Ending, Code: t.Code})
		}
		wait = min(wait, t.signal(processes))
	}
	k.wake(t, wait)
}

// signal sends an ending task's processes what they are due, and returns the
// time until they should be looked at again.
func (t *task) signal(processes []proc.ID) time.Duration {
	grace := t.Ending.KillAt - proc.Uptime()
	if grace <= 0 {
		t.Group.Doom()
	} else if t.terminated == nil {
		t.terminated = map[proc.ID]bool{}
	}
	mainOnly := t.Launch.Supervised && t.Code == nil && t.Start != nil
	for _, process := range processes {
		if grace <= 0 {
			process.Signal(unix.SIGKILL)
		} else if !t.warned && !t.terminated[process] && (!mainOnly || process.PID == t.Start.Main.PID) {
			t.terminated[process] = true
			process.Signal(unix.SIGTERM)
			process.Signal(unix.SIGCONT) // a stopped process would not see it
		}
	}
	t.warned = true
	if grace > 0 && t.Code == nil {
		return grace
	}
	t.patience = min(max(2*t.patience, leastPatience), mostPatience)
	if grace > 0 {
		return min(grace, t.patience)
	}
	return t.patience
}

func (k *keeper) wake(t *task, after time.Duration) {
	switch {
	case t.timer != nil:
		t.timer.Reset(after)
	case after != never:
		t.timer = time.AfterFunc(after, func() { k.post(func() { k.due[t] = struct{}{} }) })
	}
}

// finish records and reports the end of a task whose processes are all gone.
func (k *keeper) finish(t *task) {
	t.finishing = true
	if t.timer != nil {
		t.timer.Stop()
	}
	exit := &protocol.Exit{Reason: t.Ending.Reason, Message: t.Ending.Message, Code: *t.Code, UnixMilli: time.Now().UnixMilli()}
	go func() {
		t.output.drain()
		// The counter tells even when it was a child that the kernel chose.
		if exit.Reason == job.ReasonExited || exit.Reason == job.ReasonMissing {
			if killed, peak := t.Group.OutOfMemory(); killed {
				exit.Reason, exit.Message = job.ReasonOutOfMemory, describeOutOfMemory(t.Launch.Limits.MemoryBytes, peak)
			}
		}
		if err := t.Group.Remove(); err != nil {
			slog.Error("cannot remove a task's cgroup", "task", t.Launch.ID, "error", err)
		}
		if t.Launch.Container != nil {
			k.scrubBundle(t.Launch.ID)
		}
		k.note(t, protocol.Record{Exit: exit})
		k.post(func() {
			t.Exit = exit
			delete(k.tasks, t.Launch.ID)
			k.report(t)
		})
	}()
}

func describeCode(code int) string {
	message := fmt.Sprintf("exited with code %d", code)
	switch name := unix.SignalName(unix.Signal(code - 128)); {
	case code == 126:
		return message + ", which from a shell means that a command could not be run"
	case code == 127:
		return message + ", which from a shell means that a command was not found"
	case code > 128 && name != "":
		return message + " (" + name + ")"
	}
	return message
}

func describeOutOfMemory(limit, peak int64) string {
	const mib = 1 << 20
	message := "out of memory: the node ran short, and the task has no limit of its own"
	if limit > 0 {
		message = fmt.Sprintf("out of memory: limit %d MiB", (limit+mib/2)/mib)
	}
	if peak > 0 {
		message += fmt.Sprintf(", peak %d MiB", (peak+mib/2)/mib)
	}
	return message + "; ask for more mem"
}
