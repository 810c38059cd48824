package engine

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// atOnce returns the first of some instances, whose tasks the request sees to itself.
// The controller sees to the others in turns. Production work is never left to it,
// since quota is charged by the task, and the next admission must count them all.
func (s *submission) atOnce(instances job.Instances) job.Instances {
	left, all := max(control.TasksInOneTurn-s.seenTo, 0), instances.Len()
	if all > left && s.spec.Config.Tier != job.Production && (left == 0 || !s.spec.Policy.Gang) {
		instances, all = instances.Lowest(left), left
	}
	s.seenTo += all
	return instances
}

// Behind returns, sorted, the jobs whose tasks are still being brought in line with a very large change.
func (e *Engine) Behind() []state.JobID { return slices.Sorted(slices.Values(e.control.Behind())) }

// finishTurns lets the controller catch up, on a copy that nobody waits for.
func (e *Engine) finishTurns() error {
	for e.err == nil && len(e.control.Behind()) > 0 {
		e.control.NextTurn()
		e.err = e.settle()
	}
	return e.err
}
