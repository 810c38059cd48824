package engine

// What a node can say of a task that it reports as RUNNING.

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// endsOnNode reports whether a reason is one for which a node ends a task
// without the leader's word.
func endsOnNode(reason job.Reason) bool {
	return reason == job.ReasonExited || reason == job.ReasonTimeLimit || reason == job.ReasonDiskLimit
}

// heedRunning acts on a report that has not changed a task's state.
func (e *Engine) heedRunning(node state.NodeID, r Report) {
	task, _ := e.state.Task(r.Task)
	if task.Node != node || task.State != job.Running {
		return
	}
	switch {
	case task.Leaving():
		return
	case endsOnNode(r.Reason):
		// It leaves discovery while it stops. RESTARTING would make a failure of
		// a success, and would restart a gang before its failure was counted.
		if r.Reason == job.ReasonExited && r.ExitCode == 0 || e.state.Job(task.Job).Policy.Gang {
			e.must(state.SetMessage{Task: task.ID, Message: r.text(), Leaving: r.Reason})
		} else {
			e.must(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Restarting, Reason: r.Reason, Message: r.text()}}})
		}
		return
	case r.text() != e.state.Detail(task.ID).Message:
		e.must(state.SetMessage{Task: task.ID, Message: r.text()})
	}
	if instance := e.state.Instance(task.Key()); r.Outdated && instance.Task == task.ID && instance.Open() && !instance.Restart {
		e.must(state.MarkRestart{Job: task.Job, Instances: job.OneInstance(task.Instance)})
	}
}
