package agent

import (
	"context"
	"os"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/protocol"
)

const (
	// healthyDir has a file for each task that has passed its check, for the next
	// agent. It is empty, or says why the task fails the check now.
	healthyDir = "healthy"
	noExitCode = -1
)

type phase uint8

const (
	preparing phase = iota
	started
	ended
)

// task is a task from its launch until its end is committed. Its id and its
// assignment never change; the rest is guarded by the agent's lock.
type task struct {
	id state.TaskID
	*runner.Assignment

	phase  phase
	status report
	pid    int
	// started is when its main process did. Until then, initialised is open.
	started     time.Time
	initialised chan struct{}
	// timeLimit is the latest that the server has given.
	timeLimit time.Duration
	// stopping is set once the task has been told to stop.
	stopping bool
	// warned is set while that stop waits for its checkpoint.
	warned bool
	// cancel ends its preparation, and later its checks.
	cancel context.CancelFunc
	// prepared is closed when it leaves the preparing phase.
	prepared chan struct{}
	// endTemplates is nil unless its files are kept up to date, which they are to its very end.
	endTemplates context.CancelFunc
	remarks      *remarks
}

// report is a task's state as the server is told it.
type report struct {
	task     state.TaskID
	state    job.State
	reason   job.Reason
	exitCode int
	message  string
	// ended is when the keeper saw it end, if it did.
	ended time.Time
	// progress repeats a state, to say that the task's fetching has come further.
	progress bool
	// outdated asks for the restart of a task that is running.
	outdated bool
	// used comes with the end of a task that has run.
	used state.Used
}

func (r report) proto() *stintv1.AgentReport {
	return &stintv1.AgentReport{
		Task: uint64(r.task), State: uint32(r.state), Reason: uint32(r.reason), ExitCode: int32(r.exitCode),
		Message: plainText(r.message), Progress: r.progress, Outdated: r.outdated,
		PeakMemMib: r.used.PeakMem, CpuMillis: uint64(r.used.CPUMillis), Signal: uint32(r.used.Signal),
	}
}

// newest leaves out each state that a later one replaces, unless that is an end.
// The server could not tell the order of two changes of health.
func newest(reports []report) []report {
	last := make(map[state.TaskID]int, len(reports))
	for i, r := range reports {
		if !r.state.Ended() {
			last[r.task] = i
		}
	}
	var kept []report
	for i, r := range reports {
		if r.state.Ended() || last[r.task] == i {
			kept = append(kept, r)
		}
	}
	return kept
}

// plainText makes a message, which may quote a task's output, fit to be sent.
func plainText(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), protocol.MaxMessage)], "?")
}

func newTask(id state.TaskID, assignment runner.Assignment) *task {
	assignment.ID = id.String()
	assignment.Spend()
	return &task{
		id: id, Assignment: &assignment, timeLimit: assignment.Config.TimeLimit, cancel: func() {}, prepared: make(chan struct{}),
		status: report{task: id, state: job.Starting, exitCode: noExitCode},
	}
}

// adopt takes over the tasks that the keeper already has.
func (a *Agent) adopt() {
	for _, status := range a.runner.Tasks() {
		id, ok := state.ParseTaskID(status.ID)
		if !ok {
			a.log.Warn("a file among the keeper's records is not a task's", "name", status.ID)
			continue
		}
		t := newTask(id, *status.Assignment)
		a.tasks[t.id] = t
		if status.Exit != nil {
			a.end(t, exitReport(status))
		} else {
			a.begin(t, status)
		}
	}
}

// observe takes the keeper's word that a task has started or ended.
func (a *Agent) observe(ctx context.Context, status runner.Status) {
	id, _ := state.ParseTaskID(status.ID)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch t := a.tasks[id]; {
	case t == nil || t.phase == ended:
	case status.Exit != nil:
		a.end(t, exitReport(status))
	case t.phase == preparing:
		a.begin(t, status)
		if t.stopping {
			a.runner.Stop(status.ID, t.Config.KillGrace, job.ReasonKilled, "")
		} else {
			a.runner.SetTimeLimit(t.ID, t.timeLimit)
			a.watch(ctx, t)
		}
	default:
		a.carryOn(t, status)
	}
}

// begin records that a task's process exists.
func (a *Agent) begin(t *task, status runner.Status) {
	t.phase, t.pid = started, status.PID
	close(t.prepared)
	if status.MainStarted.IsZero() {
		t.initialised = make(chan struct{})
		a.report(t, t.status)
	}
	a.carryOn(t, status)
	a.tasksChanged.raise()
}

// carryOn takes in that a task's main process has started, or that the task is ending.
func (a *Agent) carryOn(t *task, status runner.Status) {
	if t.started.IsZero() && !status.MainStarted.IsZero() {
		if t.started = status.MainStarted; t.initialised != nil {
			close(t.initialised)
		}
		next := healthReport("")
		if t.Config.Health != nil {
			complaint, err := os.ReadFile(a.path(healthyDir, status.ID))
			if next = healthReport(string(complaint)); err != nil {
				next.state = job.Starting
			}
		}
		a.report(t, next)
	}
	if leaving := status.Leaving; leaving != nil {
		// Its checks have no more to say.
		t.stopping = true
		t.cancel()
		if t.status.state == job.Running {
			next := report{state: job.Running, reason: leaving.Reason, message: leaving.Message, exitCode: noExitCode}
			if leaving.Succeeded {
				next.exitCode = 0
			}
			a.report(t, next)
		}
	}
}

// end records that nothing is left of a task, or that it never started.
func (a *Agent) end(t *task, outcome report) {
	if t.phase == preparing {
		close(t.prepared)
	}
	t.phase = ended
	if t.cancel(); t.endTemplates != nil {
		t.endTemplates()
	}
	a.report(t, outcome)
	a.tasksChanged.raise()
}

func (a *Agent) report(t *task, status report) {
	status.task = t.id
	t.remarks.addTo(&status)
	t.status = status
	a.outbox = append(a.outbox, status)
	a.unsent.raise()
}

func exitReport(status runner.Status) report {
	exit := status.Exit
	outcome := report{reason: exit.Reason, exitCode: exit.Code, message: exit.Message, ended: exit.At}
	const mib = 1 << 20
	outcome.used = state.Used{PeakMem: uint32((exit.PeakBytes + mib - 1) / mib), CPUMillis: exit.CPU.Milliseconds(), Signal: uint8(exit.Signal)}
	switch exit.Reason {
	case job.ReasonExited:
		outcome.state = job.Failed
		if exit.Code == 0 {
			outcome.state = job.Finished
		}
	case job.ReasonTimeLimit, job.ReasonOutOfMemory, job.ReasonDiskLimit, job.ReasonUnhealthy:
		outcome.state = job.Failed
	case job.ReasonStartFailed:
		if outcome.state = job.Failed; status.PID != 0 && exit.Code != noExitCode {
			outcome.state = job.Lost // its port was taken, and its replacement gets others
		}
	case job.ReasonMissing, job.ReasonNodeFault:
		outcome.state = job.Lost
	default:
		outcome.state = job.Killed
	}
	return outcome
}

// stop ends a task on the word of the server or the operator.
func (a *Agent) stop(t *task) {
	if t.stopping && !t.warned || t.phase == ended {
		return
	}
	t.stopping, t.warned = true, false
	t.cancel()
	if t.phase == started {
		a.runner.Stop(t.ID, t.Config.KillGrace, job.ReasonKilled, "")
	}
}

// setTimeLimit takes the server's word on a task's time limit.
func (a *Agent) setTimeLimit(t *task, limit time.Duration) {
	if t.timeLimit = limit; t.phase == started {
		a.runner.SetTimeLimit(t.ID, limit)
	}
}

// forget drops the tasks whose ends are among reports that have been committed.
func (a *Agent) forget(committed []report) {
	for _, r := range committed {
		t := a.tasks[r.task]
		if t == nil || !r.state.Ended() {
			continue
		}
		delete(a.tasks, t.id)
		if t.Config.Health != nil {
			_ = os.Remove(a.path(healthyDir, t.ID)) // absent if it never passed
		}
		a.runner.Forget(t.ID)
	}
}
