package keeper

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	// codeCannotRun is what a shell answers for a command that it cannot start.
	codeCannotRun = 126
	// restartSpacing keeps a task whose processes fail at once, for ever, from
	// taking the keeper's time.
	restartSpacing = 10 * time.Millisecond
)

// spawnOf describes one of a plan's processes. In a container, the runtime
// starts it and exits.
func (k *keeper) spawnOf(r *protocol.Record, i int, stdio [3]*os.File) spawn {
	launch := &r.Launch
	s := spawn{program: protocol.Program{Argv: launch.Plan.Processes[i].Command.Argv()}, stdio: stdio}
	if launch.Container != nil {
		options := []string{"--detach", "--pid-file", filepath.Join(k.dir.Bundle(launch.ID), pidFile)}
		if dir := launch.Container.MainDir; dir != "" && i == launch.Plan.Main() {
			options = append(options, "--cwd", dir)
		}
		return k.inside(launch, r.Group, r.Mark, s, options...)
	}
	return k.inside(launch, r.Group, r.Mark, s)
}

// startNext starts the process of a phase whose turn it is, if any's is. It
// returns the time until it should be called again, if nothing happens before.
func (k *keeper) startNext(t *task, phase job.Phase) time.Duration {
	i, from := t.Progress().Next(phase)
	if i < 0 || t.forking {
		return never
	}
	now := proc.Uptime()
	if wait := max(from, t.nextFork) - now; wait > 0 {
		return wait
	} else if from != 0 {
		t.nextFork = now + restartSpacing
	}
	t.forking, t.Runs[i].State, t.Runs[i].Leader = true, progress.Running, proc.ID{}
	if t.Launch.Container != nil {
		_ = os.Remove(filepath.Join(k.dir.Bundle(t.Launch.ID), pidFile)) // it names the last run
	}
	k.noteRun(t, i) // first, so that no other keeper starts it too
	record, expected := t.Record, k.children.expect()
	forked := func(process proc.ID, err error) {
		defer expected.done()
		t.forking, t.warned, k.due[t] = false, false, struct{}{}
		if err != nil {
			t.output.say("process %q cannot start: %v", t.Launch.Plan.Processes[i].Name, err)
			k.exited(t, i, codeCannotRun)
			return
		}
		t.Runs[i].Leader = process
		k.noteRun(t, i)
		k.noteMain(t, i)
		expected.watch(process.PID, func(code int) { k.exited(t, i, code) })
	}
	// Not on the spawner: the fork waits its turn for the CPU in the task's cgroup.
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var process proc.ID
		stdio, err := openStdio(k.dir, record.Launch.ID, record.Launch.Plan.Processes[i])
		s := k.spawnOf(&record, i, stdio)
		if err == nil {
			process, err = s.fork()
		}
		closeAll(stdio[:])
		k.post(func() {
			if err == nil && record.Launch.Container != nil {
				k.awaitRuntime(t, process.PID, expected, forked)
			} else {
				forked(process, err)
			}
		})
	}()
	return never
}

// noteMain tells of a process that has started, if it is the main one and came after others.
func (k *keeper) noteMain(t *task, i int) {
	if !t.Start.Preparing || i != t.Launch.Plan.Main() {
		return
	}
	start := *t.Start // the old one may be on its way to the agent
	start.Preparing, start.MainMilli = false, time.Now().UnixMilli()
	t.Start = &start
	k.note(t, protocol.Record{Start: t.Start})
	k.report(t)
}

func (k *keeper) noteRun(t *task, i int) {
	k.note(t, protocol.Record{Step: &protocol.Step{Process: i, Run: t.Runs[i]}})
}

// current reports whether the task is in a phase now.
func (t *task) current(phase job.Phase) bool {
	switch {
	case t.Ending == nil:
		return phase == job.Work
	case t.Ending.Stage == protocol.Asking:
		return phase == job.Stop
	}
	return phase == job.Final && t.Ending.Stage == protocol.Finalizing
}

// exited takes in the end of a run, or with -1 of a container's anchor.
func (k *keeper) exited(t *task, i, code int) {
	if t.finishing {
		return
	}
	t.warned, t.patience, k.due[t] = false, 0, struct{}{}
	if i < 0 {
		k.conclude(t, cmp.Or(code, 128+int(unix.SIGTERM))) // work that is left has not succeeded
		return
	}
	plan, run := t.Progress(), &t.Runs[i]
	process := &plan.Processes[i]
	again := plan.End(i, code, proc.Uptime())
	// What a run leaves behind is killed, unless it may be acting on a signal.
	if !plan.IsPlain() && t.current(process.Phase) && code != protocol.UnknownCode {
		if run.Leader.PID != 0 && !run.Leader.Replaced() {
			_ = unix.Kill(-run.Leader.PID, unix.SIGKILL)
		}
		switch run.Leader = (proc.ID{}); {
		case code == 0:
		case again:
			t.output.say("process %q exited with code %d, and runs again in %s", process.Name, code, process.Pause)
		default:
			t.output.say("process %q exited with code %d, and has failed", process.Name, code)
		}
	}
	k.noteRun(t, i)
	k.judge(t)
}

// judge gives a task its exit code once its work is over.
func (k *keeper) judge(t *task) {
	if t.Code != nil || t.Start == nil {
		return
	}
	// A task that is stopped between its runs counts as ended by SIGTERM, unless
	// one of them answered the stop with a failure of its own.
	stopped := 128 + int(unix.SIGTERM)
	for i, run := range t.Runs {
		switch {
		case !t.needed(i) || run.State == progress.Running:
		case run.Code == protocol.UnknownCode:
			k.conclude(t, protocol.UnknownCode)
			return
		case run.Code != 0 && run.Leader.PID != 0:
			stopped = run.Code
		}
	}
	if code, over := t.Progress().Outcome(job.Work); over {
		k.conclude(t, code)
	} else if t.Ending != nil && !t.running(t.needed) {
		k.conclude(t, stopped)
	}
}
