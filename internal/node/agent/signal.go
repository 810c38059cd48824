package agent

import (
	"errors"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// stopAsTold stops a task, with a warning first if the message says so.
func (a *Agent) stopAsTold(t *task, message *stintv1.SessionResponse) {
	if t.phase != started || !slices.Contains(message.GetWarn(), uint64(t.id)) {
		a.stop(t)
	} else if !t.stopping {
		t.stopping, t.warned = true, true
		t.cancel()
		a.runner.Evict(t.ID, t.Config.KillGrace)
	}
}

// signal returns how many of the tasks got the signal. Those that do not run are passed over.
func (a *Agent) signal(call *stintv1.AgentSignalCall) (signalled int32, err error) {
	for _, id := range call.GetTasks() {
		switch failed := a.runner.Signal(state.TaskID(id).String(), job.Signal(call.GetSignal()), job.Target(call.GetTo())); {
		case failed == nil:
			signalled++
		case !errors.Is(failed, runner.ErrNotRunning):
			err = failed
		}
	}
	return signalled, err
}
