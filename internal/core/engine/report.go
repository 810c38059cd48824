package engine

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Report is what an agent knows of one task.
type Report struct {
	Task state.TaskID
	// State is STARTING, RUNNING or an ended one. STARTING for ReasonUnhealthy
	// says that a task which was RUNNING fails its health check.
	State  job.State
	Reason job.Reason
	// ExitCode is -1 if the task has none.
	ExitCode int
	Message  string
	// EndedAgo is set for an end that the agent could not report at the time.
	EndedAgo time.Duration
	// Progress says that a task which is starting has fetched more since the last report.
	Progress bool
	// Outdated asks for the restart of a RUNNING task, one of whose files has changed.
	// With such a task, a Reason says that its node is ending it, and a Message
	// alone what its users should know.
	Outdated bool
	// Used comes with an end.
	Used state.Used
}

func (r Report) text() string {
	return strings.ToValidUTF8(r.Message[:min(len(r.Message), maxTextBytes)], "?")
}

// Report takes in an agent's word on its tasks. Reports may come late, twice
// or in any order; those that say nothing new change nothing. Only changes of
// health must come in order, and one at a time.
func (e *Engine) Report(node state.NodeID, epoch uint64, reports []Report) error {
	if !e.isCurrent(node, epoch) {
		return ErrStaleEpoch
	}
	e.report(node, reports)
	return e.settle()
}

func (e *Engine) report(node state.NodeID, reports []Report) {
	inOrder := func(a, b Report) int { return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.State, b.State)) }
	if !slices.IsSortedFunc(reports, inOrder) {
		reports = slices.Clone(reports)
		slices.SortStableFunc(reports, inOrder)
	}
	move := state.Move{Transitions: make([]state.Transition, 0, len(reports))}
	var release state.Release
	var running []Report
	var task state.Task
	for _, r := range reports {
		if r.Task != task.ID {
			task, _ = e.state.Task(r.Task)
		}
		switch {
		case task.Node != node:
		case task.Lingering && r.State.Ended():
			release.Tasks, task.Lingering = append(release.Tasks, task.ID), false
		case r.Progress && (task.State == job.Assigned || task.State == job.Starting) && r.State <= task.State:
			e.control.Progressed(task.ID)
		default:
			step := func(t state.Transition) {
				if task.State.CanBecome(t.To) {
					move.Transitions, task.State, task.Reason = append(move.Transitions, t), t.To, t.Reason
				}
			}
			// The leader may never have heard that it was RUNNING.
			if r.State == job.Starting && r.Reason == job.ReasonUnhealthy && !task.Unhealthy() {
				step(state.Transition{Task: task.ID, To: job.Running})
			}
			if r.State == job.Running && (task.State == job.Running || r.Outdated || r.Message != "") {
				running = append(running, r)
			}
			step(transitionFor(task, r, e.Now()))
		}
	}
	if len(move.Transitions) > 0 {
		e.must(move)
	}
	if len(release.Tasks) > 0 {
		e.must(release)
	}
	for _, r := range running {
		e.heedRunning(node, r)
	}
}

func transitionFor(task state.Task, r Report, now state.Time) state.Transition {
	t := state.Transition{Task: task.ID}
	if !r.State.Ended() {
		switch {
		case r.State == job.Starting && r.Reason == job.ReasonUnhealthy:
			t.To, t.Reason, t.Message = r.State, r.Reason, r.text()
		case r.State == job.Running, r.State == job.Starting && task.State != job.Running:
			t.To = r.State
		}
		return t
	}
	if t.Exited = r.ExitCode >= 0 && r.State != job.Lost; t.Exited {
		t.ExitCode = int16(min(r.ExitCode, math.MaxInt16))
	}
	t.Used = r.Used
	if r.EndedAgo > 0 {
		t.EndedAt = max(now.Add(-r.EndedAgo), task.PlacedAt)
	}
	// However a task took being told to stop, it did not finish or fail by
	// itself. It has failed only if that is why it was stopped.
	switch {
	case task.State == job.Restarting && (task.Reason == job.ReasonTimedOut || task.Reason == job.ReasonUnhealthy):
		t.To = job.Failed
	case task.State == job.Restarting && endsOnNode(task.Reason):
		if t.To = job.Failed; r.State == job.Failed {
			t.Reason, t.Message = r.Reason, r.text()
		}
	case task.State.Stopping():
		t.To = job.Killed
	default:
		t.To, t.Message = r.State, r.text()
		if r.Reason.Valid() {
			t.Reason = r.Reason
		}
	}
	return t
}

// reconcile brings a node's tasks in line with all that its agent knows.
func (e *Engine) reconcile(node state.NodeID, known []Report) {
	var heal state.Move
	listed := make(map[state.TaskID]bool, len(known))
	for _, r := range known {
		listed[r.Task] = true
		if task, _ := e.state.Task(r.Task); task.Node == node && !r.State.Ended() && control.InDoubt(e.state, task) {
			e.must(control.EndDoubt(task.ID))
		}
		if task, _ := e.state.Task(r.Task); task.Node == node && r.State != job.Lost {
			e.must(control.Exonerate(e.state, task)...)
		}
	}
	reports := slices.Clone(known)
	for task := range e.state.NodeTasks(node) {
		unsent := task.State == job.Assigned || task.State == job.Partitioned && task.Before == job.Assigned
		if !listed[task.ID] && !unsent {
			message := "its node came back without it"
			if control.InDoubt(e.state, task) {
				message = control.DoubtMessage
			}
			reports = append(reports, Report{Task: task.ID, State: job.Lost, Reason: job.ReasonMissing, Message: message})
		}
	}
	// Ends go first, so that a task which ended meanwhile is never shown as back.
	e.report(node, slices.DeleteFunc(reports, func(r Report) bool { return !r.State.Ended() }))
	for task := range e.state.NodeTasks(node) {
		if task.State == job.Partitioned {
			heal.Transitions = append(heal.Transitions, state.Transition{Task: task.ID, To: task.Before})
		}
	}
	if len(heal.Transitions) > 0 {
		e.must(heal)
	}
	e.report(node, known)
}
