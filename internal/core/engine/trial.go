package engine

import (
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Trial is a copy of an engine on which to try out one future: a Plan, or Foretell.
// Either costs in proportion to the cluster, so it belongs on another goroutine
// than the engine's.
type Trial struct {
	view    *state.State
	now     state.Time
	options Options
	memory  sched.Memory
}

// Trial takes the copy, which is quick. It shares nothing that the engine writes to.
func (e *Engine) Trial() *Trial {
	e.scheduler.Sync()
	return &Trial{e.state.Freeze(), e.Now(), e.options, e.scheduler.Memory()}
}

func (t *Trial) engine() *Engine {
	// No agent connects to a copy, and none is to be given up for that.
	options := t.options
	options.Control.LeaderGrace = foresight
	e := New(t.view, t.now, options)
	e.scheduler.Recall(t.memory)
	return e
}
