package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Misplaced reports whether a task's node, having come back with other
// attributes or in another pool, would not take the task today.
func Misplaced(s *state.State, task state.Task) bool {
	if !task.State.Placed() {
		return false
	}
	n, config := s.Node(task.Node), s.Config(task.Config)
	if n.Pool != config.Pool {
		return true
	}
	constrained := len(config.Constraints) > 0 || n.Attributes[job.DedicatedAttribute] != ""
	return constrained && s.Instance(task.Key()).Task == task.ID && len(fit.NewStay(s, task.Job).Among(job.OneInstance(task.Instance), config)) == 0
}

// moveMisplaced puts a node's misplaced tasks in line to be replaced. As in a
// drain, batch work is left to finish.
func (c *Controller) moveMisplaced(id state.NodeID) {
	for task := range c.state.NodeTasks(id) {
		if !Misplaced(c.state, task) {
			continue
		}
		if j := c.state.Job(task.Job); !finishes(j) {
			d := c.disrupt(j)
			d.misplaced = append(d.misplaced, task.ID)
			mark(&c.jobs, j.ID)
		}
	}
}
