package engine

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// atOnce divides some instances into the first, whose tasks the request sees to
// itself, and those that the controller sees to in turns.
func (s *submission) atOnce(instances job.Instances) (first, later job.Instances) {
	left, all := max(control.TasksInOneTurn-s.seenTo, 0), instances.Len()
	if all <= left || left > 0 && s.spec.Policy.Gang {
		s.seenTo += all
		return instances, nil
	}
	s.seenTo += left
	return instances.Lowest(left), instances.Highest(all - left)
}

// chargeAhead charges the role for instances as though their tasks had been seen to,
// so that the next admission counts them all. A cron job is charged as a whole anyway.
func (s *submission) chargeAhead(later job.Instances) {
	if s.spec.Config.Tier == job.Production && s.spec.Kind != job.Cron {
		s.mustFor(later, state.SetDue{Job: s.job.ID, Instances: later, Due: true})
	}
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
