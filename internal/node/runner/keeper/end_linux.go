package keeper

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	never = time.Duration(math.MaxInt64)
	// The end of a process that is not the keeper's child sends no signal, so
	// an ending task is looked at again after a time that grows between these.
	leastPatience, mostPatience = 10 * time.Millisecond, time.Second
)

func (t *task) timeLeft() time.Duration {
	if t.Launch.Config.TimeLimit == 0 || t.Start == nil {
		return never
	}
	return t.Launch.Config.TimeLimit - (proc.Uptime() - t.Start.Uptime)
}

// end begins to end a task. The first reason stands; a later call can only
// bring its signals forward.
func (k *keeper) end(t *task, reason job.Reason, message string, grace time.Duration) {
	now := proc.Uptime()
	askAt := now + t.stopDelay(reason, grace)
	killAt := askAt + min(grace, never-askAt)
	if t.finishing || t.Ending != nil && t.Ending.KillAt <= killAt {
		return
	}
	if t.Ending == nil {
		t.Ending = &protocol.Ending{Reason: reason, Message: message, AskAt: askAt}
	}
	t.Ending.AskAt, t.Ending.KillAt = min(t.Ending.AskAt, askAt), killAt
	t.unnoted = true
	k.due[t] = struct{}{}
}

// stopDelay returns how long a task that is to end goes on serving those who
// have yet to hear of that.
func (t *task) stopDelay(reason job.Reason, grace time.Duration) time.Duration {
	config := &t.Launch.Config
	switch {
	case !t.mainRuns():
		return 0
	// It has never been in discovery, or there is no telling discovery, or no time to.
	case reason == job.ReasonUnhealthy, reason == job.ReasonStartFailed, reason == job.ReasonAgentStopped, reason == job.ReasonLeaseExpired:
		return 0
	case grace < config.KillGrace: // whoever stops it is in a hurry
		return min(config.StopDelay(), grace)
	}
	return config.StopDelay()
}

// conclude gives a task its exit code, and ends what is left of it.
func (k *keeper) conclude(t *task, code int) {
	if t.Code != nil {
		return
	}
	t.Code, t.unnoted, k.due[t] = &code, true, struct{}{}
	switch grace := t.Launch.Config.KillGrace; {
	case code == 128+int(unix.SIGKILL) && k.leaseLeft(t) <= 0: // by the reaper
		k.end(t, job.ReasonLeaseExpired, errLeaseExpired.Error(), 0)
	case code == protocol.UnknownCode && t.Launch.Lease() > 0:
		k.end(t, job.ReasonLeaseExpired, "the keeper and the reaper that held its lease both died", 0)
	case code == protocol.UnknownCode:
		k.end(t, job.ReasonMissing, "its exit code was lost with the keeper that started it", grace)
	case t.Ending == nil:
		k.end(t, job.ReasonExited, t.describeExit(code), grace)
	}
	for c := range k.commands {
		if c.task == t && !c.lasts {
			c.kill()
		}
	}
}

// advance does whatever is due for a task, and sets its timer for the next thing.
func (k *keeper) advance(t *task, census *census) {
	if t.launching || t.finishing {
		return
	}
	k.judge(t)
	k.addFuses(t)
	config, wait := &t.Launch.Config, k.leaseLeft(t)
	if wait <= 0 {
		k.end(t, job.ReasonLeaseExpired, errLeaseExpired.Error(), min(config.KillGrace, protocol.LeaseGrace))
		wait = never
	}
	if t.Ending == nil && t.timeLeft() <= 0 {
		k.end(t, job.ReasonTimeLimit, fmt.Sprintf("ran longer than its time limit of %s", config.TimeLimit), config.KillGrace)
	}
	if t.Ending == nil {
		k.wake(t, min(wait, t.timeLeft(), k.warnOfTimeLimit(t), k.startNext(t, job.Work)))
		return
	}
	k.judge(t)
	if t.Ending.Stage == protocol.Asking && t.Launch.Plan.Main() >= 0 && t.mainRuns() {
		wait = min(wait, k.startNext(t, job.Work)) // it needs its sidecars to the last
	}
	if delay := t.Ending.AskAt - proc.Uptime(); delay > 0 && t.Code == nil {
		k.noteEnding(t)
		k.wake(t, min(wait, delay))
		return
	}
	processes, err := census.processes(t)
	if err != nil {
		slog.Error("cannot list a task's processes", "task", t.Launch.ID, "error", err)
	}
	if t.Ending.Stage == protocol.Asking && t.asksMain() {
		k.noteEnding(t) // first, or the next keeper could take its exit for a success
		t.ask(processes)
	}
	for t.Ending.Stage < protocol.Clearing && t.stageIsOver(processes, census) {
		t.nextStage()
	}
	if err == nil && t.Ending.Stage == protocol.Clearing && len(processes) == 0 && t.commands == 0 && !t.running(anyProcess) {
		k.finish(t)
		return
	}
	k.noteEnding(t)
	switch t.Ending.Stage {
	case protocol.Asking:
		wait = min(wait, k.startNext(t, job.Stop))
	case protocol.Terminating:
		t.signal(t.ofRuns(processes, anyProcess))
	case protocol.Finalizing:
		wait = min(wait, k.startNext(t, job.Final))
	case protocol.Clearing:
		t.signal(processes)
	}
	k.wake(t, min(wait, t.nextLook()))
}

// noteEnding records how far a task's end has come, and tells if it must leave discovery.
func (k *keeper) noteEnding(t *task) {
	if !t.unnoted {
		return
	}
	t.unnoted = false
	if k.note(t, protocol.Record{Ending: t.Ending, Code: t.Code}); t.Leaving() {
		k.report(t)
	}
}

// stageIsOver reports whether an ending task has nothing more to wait for in its stage.
func (t *task) stageIsOver(processes []proc.Process, census *census) bool {
	plan := t.Progress()
	switch {
	case t.Start == nil:
		return true
	case t.Ending.Stage == protocol.Asking && t.asksMain():
		return t.mainIsGone(processes, census) || t.Ending.KillAt <= proc.Uptime()
	case plan.IsPlain():
		return true
	}
	var over bool
	switch t.Ending.Stage {
	case protocol.Asking:
		_, asked := plan.Outcome(job.Stop)
		return asked || t.Ending.Reason == job.ReasonExited || t.Ending.KillAt <= proc.Uptime() ||
			!t.running(t.needed) && len(t.ofRuns(processes, t.needed)) == 0
	case protocol.Terminating:
		over = !t.running(anyProcess) && len(t.ofRuns(processes, anyProcess)) == 0
	default:
		_, over = plan.Outcome(job.Final)
	}
	if !over && t.Ending.KillAt <= proc.Uptime() {
		t.output.say("the time to stop is over; killing what still runs")
		t.Ending.Stage = protocol.Finalizing // which is over too
		return true
	}
	return over
}

func (t *task) nextStage() {
	t.Ending.Stage++
	t.unnoted, t.warned, t.patience = true, false, 0
	if now := proc.Uptime(); t.Ending.Stage == protocol.Terminating && !t.Launch.Plan.IsPlain() {
		t.Ending.KillAt = min(t.Ending.KillAt, now+t.Launch.Plan.Grace)
	}
}

// signal sends some of an ending task's processes what they are due.
func (t *task) signal(processes []proc.Process) {
	late := t.Ending.KillAt <= proc.Uptime()
	if late && t.Ending.Stage == protocol.Clearing {
		t.Group.Doom()
	}
	stop := unix.SIGTERM
	if !t.asksMain() {
		stop = t.stopSignal()
	}
	for _, process := range processes {
		if late {
			process.Signal(unix.SIGKILL)
		} else if !t.warned {
			t.terminate(process.ID, stop)
		}
	}
	t.warned = true
}

// nextLook returns the time until an ending task's processes are looked at again.
func (t *task) nextLook() time.Duration {
	grace := t.Ending.KillAt - proc.Uptime()
	if grace > 0 && t.Code == nil && !t.Ending.Asked {
		return grace
	}
	t.patience = min(max(2*t.patience, leastPatience), mostPatience)
	if grace > lastWarning {
		grace -= lastWarning
	}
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
	reclaim := k.planReclaim(t)
	used := t.use
	passOn := k.children.expected > 0 && t.Launch.Container == nil && !t.adopted // others wait to be forked
	go func() {
		t.output.drain()
		k.explainEntry(&t.Launch, exit)
		// The counter tells even when it was a child that the kernel chose.
		if exit.Reason == job.ReasonExited || exit.Reason == job.ReasonMissing {
			if killed, peak := t.Group.OutOfMemory(); killed {
				exit.Reason, exit.Message = job.ReasonOutOfMemory, describeOutOfMemory(t.Launch.Config.Resources[resource.Mem].Bytes(), peak)
			}
		}
		if t.Start != nil {
			used.settle(t.Group, exit)
		}
		if t.output != nil && t.output.unmarked.Load() > 0 {
			exit.Message = strings.TrimPrefix(fmt.Sprintf("%s; the last %d bytes of its output were lost, as the node's disk would not take them",
				exit.Message, t.output.unmarked.Load()), "; ")
		}
		if passOn {
			k.spares.Keep(t.Group, t.Launch.Limits())
		}
		if err := t.Group.Remove(); err != nil {
			slog.Error("cannot remove a task's cgroup", "task", t.Launch.ID, "error", err)
		}
		if t.Launch.Container != nil {
			k.scrubBundle(t.Launch.ID)
		}
		if err := k.dir.DeleteSecrets(t.Launch.ID); err != nil {
			slog.Error("cannot delete a task's secret files", "task", t.Launch.ID, "error", err)
		}
		reclaim()
		k.append(t.Launch.ID, protocol.Record{Exit: exit})
		k.post(func() {
			t.Exit = exit
			k.remove(t)
			k.report(t)
		})
	}()
}

// describeExit says how a task's work ended, and where if that was before its main process.
func (t *task) describeExit(code int) string {
	for i, run := range t.Runs {
		if process := &t.Launch.Plan.Processes[i]; process.OwnLog && run.State == progress.Failed {
			return job.FailedInitStep + fmt.Sprintf("%s %s; see `stint logs --task %s --process %[1]s`", process.Name, describeCode(code), t.Launch.ID)
		}
	}
	return describeCode(code)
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
	message := "out of memory: the task states no mem, and the memory that others have not reserved ran short"
	if limit > 0 {
		message = fmt.Sprintf("out of memory: limit %d MiB", (limit+mib/2)/mib)
	}
	if peak > 0 {
		message += fmt.Sprintf(", peak %d MiB", (peak+mib/2)/mib)
	}
	return message + "; ask for more mem"
}
