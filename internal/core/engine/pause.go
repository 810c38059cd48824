package engine

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Pause is how much of an engine is switched off. A bug that the state itself
// brings out would break every new engine. One without the part at fault still
// takes requests, so an operator can get rid of the cause.
type Pause uint8

// Each pause includes the one before.
const (
	PauseNothing Pause = iota
	// PauseScheduler places and evicts nothing.
	PauseScheduler
	// PauseAll also stops the controllers, so it must be given no agent's report.
	PauseAll
)

// writerFor gives a part that is paused an empty cluster, in which it has nothing to do.
func (p Pause) writerFor(part Pause, writer *state.Writer) *state.Writer {
	if p >= part {
		return state.NewWriter(state.New().Freeze(), writer.Now())
	}
	return writer
}

// pausedScheduler keeps the controllers from stopping tasks whose replacements would not start.
type pausedScheduler struct{ control.Scheduler }

func (pausedScheduler) MakeRoom(state.InstanceKey, state.ConfigID) bool { return false }

func (pausedScheduler) WhyNoRoom(state.InstanceKey) string { return "scheduling is paused" }

// Paused returns how much of the engine is switched off.
func (e *Engine) Paused() Pause { return e.options.Pause }

// RequireScheduler refuses a question that a paused scheduler would answer wrongly.
func (e *Engine) RequireScheduler() error {
	if e.Paused() == PauseNothing {
		return nil
	}
	return refusal.New(refusal.Conflict, "scheduling is paused after a fault in the server, so no task starts; see `stint status`")
}

// checkUnjudged fails if a task has ended whose instance is still to run. Only
// the controllers can say whether it runs again, and only in the same log entry.
func (e *Engine) checkUnjudged() error {
	if e.unjudged == nil {
		return nil
	}
	for _, change := range e.unjudged.Next() {
		if task := change.Task; change.Kind == state.TaskChanged && task.State.Ended() && e.state.Instance(task.Key()).Open() {
			return fmt.Errorf("task %s cannot be replaced while the controllers are paused", task.ID)
		}
	}
	return nil
}
