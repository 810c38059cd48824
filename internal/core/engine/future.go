package engine

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Future is what becomes of the nodes if tasks run as long as their like have, and nothing more is submitted.
type Future struct {
	// Until is how far it reaches, or 0 if the cluster is too large to tell.
	Until state.Time
	// Starts are the tasks that each node gets.
	Starts map[state.NodeID][]Start
	// Ends are when tasks leave their nodes, those that have one now included.
	Ends map[state.TaskID]state.Time
}

// Start is a task that gets a node.
type Start struct {
	Task   state.TaskID
	Job    state.JobID
	Config *state.Config
	At     state.Time
}

// Future runs the copy forward as Foretell does, up to a time. It also sets the
// expected starts, up to then, of explanations that the engine gave when the trial was taken.
func (t *Trial) Future(until state.Time, explanations []Explanation) Future {
	if t.view.TaskCounts().Sum(job.State.Active) > maxTasksForetold {
		return Future{}
	}
	e := t.engine()
	f := Future{Until: until, Starts: map[state.NodeID][]Start{}, Ends: map[state.TaskID]state.Time{}}
	whole := e.playback(t.view, estimate.Usual).run(until, func(task state.Task) bool {
		if task.State == job.Assigned {
			f.Starts[task.Node] = append(f.Starts[task.Node], Start{task.ID, task.Job, e.state.Config(task.Config), e.Now()})
		} else if task.State.Ended() && task.Node != 0 {
			f.Ends[task.ID] = e.Now()
		}
		return true
	})
	if !whole {
		f.Until = e.Now()
	}
	if len(explanations) > 0 {
		t.engine().foretell(explanations, until)
	}
	return f
}

// View returns the state of which the trial is a copy.
func (t *Trial) View() *state.State { return t.view }

// Now returns when the trial was taken.
func (t *Trial) Now() state.Time { return t.now }
