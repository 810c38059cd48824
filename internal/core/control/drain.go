package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// settleDrain evicts from a draining node what costs no availability, and puts
// the rest in line with their jobs. At the drain's timeout it evicts them all.
func (c *Controller) settleDrain(n *state.Node, l *link) {
	begun := l.draining
	if l.draining = n.Mode == state.Draining; !l.draining {
		if begun {
			c.withdrawSuccessors(n.ID)
		}
		return
	}
	if n.ActiveTasks == 0 {
		if n.LingeringTasks == 0 || n.Status >= state.NodeLost {
			c.do(state.SetMaintenance{Node: n.ID, Mode: state.Drained})
		}
		return
	}
	forced := c.reached(nodeTimer, uint64(n.ID), n.DrainBy)
	c.moveOnNode(n.ID, func(task state.Task) state.Transition {
		j := drainedFrom(n, c.state.Job(task.Job))
		switch {
		case task.State.Stopping():
		case !c.guarded(j, task):
			return state.Transition{To: job.Draining, Reason: job.ReasonDrained}
		case forced:
			return state.Transition{To: job.Draining, Reason: job.ReasonDrained, Message: "the drain's timeout passed"}
		case !begun:
			d := c.disrupt(j)
			d.drains = append(d.drains, task.ID)
			mark(&c.jobs, j.ID)
		}
		return state.Transition{}
	})
}

// drainedFrom returns a job as a node's drain sees it: with the drain's
// availability if it states none. The result is only for reading.
func drainedFrom(n *state.Node, j *state.Job) *state.Job {
	if n.DrainKeeps == nil || j.Policy.Availability != (job.Availability{}) {
		return j
	}
	seen, definition := *j, *j.Definition
	definition.Policy.Availability, seen.Definition = *n.DrainKeeps, &definition
	return &seen
}
