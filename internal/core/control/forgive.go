package control

// It takes some failures to tell that a node is broken. Those are not the
// instances' fault, so they use up none of their tries.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// forgiveStrikes gives back the tries that a node has cost the jobs that show it to be broken.
func (c *Controller) forgiveStrikes(node state.NodeID, l *link) {
	l.forgiven = nil
	for _, s := range l.strikes {
		id := s.instance.Job()
		if slices.Contains(l.forgiven, id) || !c.runsWellElsewhere(id, node, l.margin()) {
			continue
		}
		// Another group's tasks say nothing of this one's, and a gang's tries are not an instance's.
		j := c.state.Job(id)
		if j.Outcome != state.Open || j.Kind != job.Batch || len(j.Groups) > 1 || j.Policy.Gang || j.Policy.NoRerun || c.state.Config(j.Config()).AtMostOnce {
			continue
		}
		l.forgiven = append(l.forgiven, id)
		instances := c.state.InstancesWhere(id, func(_ uint32, instance state.Instance) bool {
			return instance.Failures > 0 && instance.Config == j.Config() && (instance.Open() || instance.Outcome == state.Failed) && c.failedOnlyOn(node, j, instance)
		})
		if len(instances) > 0 {
			c.do(state.SetInstances{Job: id, Instances: instances, Config: j.Config()})
		}
	}
}

// isForgiven is for a task that was on its way when its node was set aside.
func (c *Controller) isForgiven(j *state.Job, instance state.Instance, task state.Task) bool {
	return c.accused[task.Node] && slices.Contains(c.link(task.Node).forgiven, j.ID) && c.failedOnlyOn(task.Node, j, instance)
}

// failedOnlyOn reports whether each failure of an instance in this run was a quick one on the node.
func (c *Controller) failedOnlyOn(node state.NodeID, j *state.Job, instance state.Instance) bool {
	for task := range c.state.History(instance) {
		if task.State == job.Failed && task.Created >= j.Submitted && (task.Node != node || task.Changed.Sub(task.PlacedAt) >= quickFailure) {
			return false
		}
	}
	return true
}
