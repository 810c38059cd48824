package keeper

// A command such as `cd app && nginx | tee log` makes a shell the task's first
// process, and a shell passes no signal on. So "the main process" is the program
// that the shell waits for: nginx here, and neither its workers nor tee. A shell
// that traps the signal has said what to do, and is the main process itself.

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	// shellPatience is how long a filter, or a container's shell, may outlast the program.
	shellPatience = time.Second
	// lastWarning is how long before SIGKILL even workers that still serve get SIGTERM.
	lastWarning = time.Second
	// handlerPatience is how long a program may take to set up its signal handlers.
	handlerPatience = 10 * time.Second
)

// audience is the processes that one signal concerns.
type audience struct {
	// programs get it. shells only started them, and filters read their output.
	programs, shells, filters []proc.ID
}

// audienceOf finds those among a task's processes that a signal is meant for.
func (t *task) audienceOf(processes []proc.Process, to job.Target, signal unix.Signal) (a audience) {
	if to == job.ToSteps {
		return audience{programs: ofSteps(processes)}
	}
	if to == job.ToAll {
		sidecars := t.ofRuns(processes, func(i int) bool { return t.Launch.Plan.Processes[i].Sidecar })
		for _, process := range processes {
			anchor := t.Launch.Anchored() && process.ID == t.Start.Main
			if !anchor && !slices.Contains(sidecars, process) {
				a.programs = append(a.programs, process.ID)
			}
		}
		return a
	}
	children := map[int][]proc.ID{}
	for _, process := range processes {
		if !process.Dead {
			children[process.Parent] = append(children[process.Parent], process.ID)
		}
	}
	for i, run := range t.Runs {
		if t.needed(i) && run.State == progress.Running && run.Leader.PID != 0 {
			a.descend(run.Leader, children, signal)
		}
	}
	return a
}

func (a *audience) descend(process proc.ID, children map[int][]proc.ID, signal unix.Signal) {
	started := children[process.PID]
	delete(children, process.PID) // a pid that was reused during the census could close a loop
	if len(started) > 0 && holdsStep(process) {
		for _, rank := range started {
			a.descend(rank, children, signal)
		}
		return
	}
	// A shell catches SIGINT without being told to.
	if len(started) == 0 || !process.IsShell() || signal != unix.SIGINT && process.Catches(signal) {
		a.programs = append(a.programs, process)
		return
	}
	a.shells = append(a.shells, process)
	// What a shell starts with & has SIGINT ignored.
	foreground := allBut(started, func(child proc.ID) bool { return child.Ignores(unix.SIGINT) })
	sources := allBut(foreground, proc.ID.ReadsPipe)
	for _, child := range foreground {
		if slices.Contains(sources, child) {
			a.descend(child, children, signal)
		} else {
			a.filters = append(a.filters, child)
		}
	}
}

// ofSteps returns the processes of a task's steps. Each program of a step leads a session.
func ofSteps(processes []proc.Process) (members []proc.ID) {
	sessions := map[int]bool{}
	for _, process := range processes {
		if process.Session == process.PID && holdsStep(proc.ID{PID: process.Parent}) {
			sessions[process.Session] = true
		}
	}
	for _, process := range processes {
		if sessions[process.Session] {
			members = append(members, process.ID)
		}
	}
	return members
}

// allBut leaves out the processes that match, unless they all do.
func allBut(processes []proc.ID, match func(proc.ID) bool) []proc.ID {
	if others := slices.DeleteFunc(slices.Clone(processes), match); len(others) > 0 {
		return others
	}
	return processes
}

func (t *task) stopTarget() job.Target { return t.Launch.Config.StopTarget(t.Launch.Service) }

func (t *task) stopSignal() unix.Signal {
	var ofImage int
	if t.Launch.Container != nil {
		ofImage = t.Launch.Container.StopSignal
	}
	return unix.Signal(cmp.Or(t.Launch.Config.Stop.Signal.Number(), ofImage, int(unix.SIGTERM)))
}

// asksMain reports whether the task's stop signal goes out before all others, in
// the Asking stage. Otherwise it is the one that all of its processes get.
func (t *task) asksMain() bool {
	plan := &t.Launch.Plan
	return plan.Main() >= 0 && (!plan.IsPlain() || t.stopTarget() == job.ToMain)
}

// ask sends the stop signal, once, to a main process or an init step that runs.
func (t *task) ask(processes []proc.Process) {
	if t.Ending.Asked || t.Code != nil || t.forking {
		return
	}
	signal := t.stopSignal()
	a := t.audienceOf(processes, t.stopTarget(), signal)
	// The shells end first, or they would go on to their next commands.
	for _, shell := range a.shells {
		if shell.Catches(signal) {
			t.terminate(shell, signal)
		} else {
			t.terminate(shell, unix.SIGTERM)
		}
	}
	for _, program := range a.programs {
		t.terminate(program, signal)
	}
	t.Ending.Asked, t.Ending.Awaited, t.filters, t.unnoted = true, a.programs, a.filters, true
}

// terminate signals a process, unless it has been asked to end already.
func (t *task) terminate(process proc.ID, signal unix.Signal) {
	if t.terminated[process] {
		return
	} else if t.terminated == nil {
		t.terminated = map[proc.ID]bool{}
	}
	t.terminated[process] = true
	process.Signal(signal)
	process.Signal(unix.SIGCONT) // a stopped process would not see it
}

// workersServe reports whether a main process that was stopped has left others
// in the middle of their work. Waiting for all that it leaves would spend the whole
// grace on a `sleep` or a `tail -f`, so only those with a connection count.
func (t *task) workersServe(processes []proc.Process, census *census) bool {
	return t.Ending.Reason != job.ReasonExited && t.stopTarget() == job.ToMain && t.Ending.KillAt-proc.Uptime() > lastWarning &&
		slices.ContainsFunc(t.audienceOf(processes, job.ToAll, 0).programs, census.isConnected)
}

// mainIsGone reports whether all that was asked to end has, and its workers are done.
func (t *task) mainIsGone(processes []proc.Process, census *census) bool {
	if slices.ContainsFunc(t.Ending.Awaited, proc.ID.Alive) || t.workersServe(processes, census) {
		return false
	}
	// A filter may have the last of the output, or wait for ever for a worker that shares the pipe.
	if t.filtersBy = cmp.Or(t.filtersBy, proc.Uptime()+shellPatience); proc.Uptime() < t.filtersBy && slices.ContainsFunc(t.filters, proc.ID.Alive) {
		return false
	}
	// The kernel drops a signal that a container's first process does not catch.
	if shell := t.Start.Main; t.Launch.Container != nil && t.Ending.Asked && shell.IsShell() && !shell.Ignores(unix.SIGTERM) {
		t.Ending.KillAt = min(t.Ending.KillAt, proc.Uptime()+shellPatience)
	}
	return !t.running(t.needed)
}

// mainRuns reports whether the task is past its init steps, and has not ended its work.
func (t *task) mainRuns() bool {
	return t.Start != nil && !t.Start.Preparing && t.Code == nil && t.running(t.needed)
}

// serveSignal sends a signal that is not part of a task's end.
func (k *keeper) serveSignal(conn *protocol.Conn, request protocol.Signal) {
	defer conn.Close()
	result := make(chan protocol.Result, 1)
	k.post(func() { result <- k.deliver(request) })
	_ = conn.Send(<-result)
}

func (k *keeper) deliver(request protocol.Signal) protocol.Result {
	t, signal := k.tasks[request.Task], unix.Signal(request.Number)
	if t == nil || !t.mainRuns() {
		return protocol.Result{NotRunning: true}
	}
	processes, err := (&census{children: &k.children}).processes(t)
	if err != nil {
		return protocol.Result{Error: err.Error()}
	}
	programs := t.audienceOf(processes, request.To, signal).programs
	young := time.Since(time.UnixMilli(cmp.Or(t.Start.MainMilli, t.Start.UnixMilli))).Abs() < handlerPatience
	if request.OnceCaught && young && slices.ContainsFunc(programs, func(program proc.ID) bool { return !program.Catches(signal) }) {
		return protocol.Result{NotRunning: true}
	}
	for _, program := range programs {
		program.Signal(signal)
	}
	return protocol.Result{}
}
