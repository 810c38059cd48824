package control

// The tasks of a million instances take over a second to make, change or end, which
// nobody else should wait for. So a request changes only the instances and the first
// of their tasks, and the controller brings the others in line with their instances, some
// in each step. Nothing is lost by that: what an instance needs is read from the state.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// TasksInOneTurn is how many tasks of one role a request or a step sees to.
const TasksInOneTurn = 5 * job.MaxGangSize

// inTurn returns the marked instances to settle now, in order. The rest wait for the next step.
func (c *Controller) inTurn() []state.InstanceKey {
	keys := takeSorted(&c.instances)
	if len(keys) <= TasksInOneTurn {
		return keys
	}
	now, taken := keys[:0], map[string]int{}
	for len(keys) > 0 {
		id := keys[0].Job()
		ofJob, _ := slices.BinarySearch(keys, state.KeyOf(id+1, 0))
		some := ofJob
		if j := c.state.Job(id); j != nil {
			// A gang is settled as a whole.
			if left := max(TasksInOneTurn-taken[j.Key.Role], 0); !j.Policy.Gang || left == 0 {
				some = min(ofJob, left)
			}
			taken[j.Key.Role] += some
		}
		if some < ofJob {
			c.postponed, c.behind = append(c.postponed, keys[some:ofJob]...), append(c.behind, id)
		}
		now, keys = append(now, keys[:some]...), keys[ofJob:]
	}
	return now
}

// NextTurn marks for Settle the instances that have had to wait.
func (c *Controller) NextTurn() {
	c.instances, c.postponed, c.behind = append(c.postponed, c.instances...), nil, nil
}

// Behind returns the jobs that have instances which wait for their turn.
func (c *Controller) Behind() []state.JobID { return c.behind }

// isSurplus reports whether a task's instance has been removed, and the task not yet told.
func isSurplus(instance state.Instance, task state.Task) bool {
	return instance.Config == 0 && task.State.Active() && task.State != job.Killing
}

// isOutdated reports whether a task that waits has yet to take an edit. A service's take theirs in an update.
func isOutdated(j *state.Job, instance state.Instance, task state.Task) bool {
	return j.Kind != job.Service && instance.Open() && task.State.Waiting() && task.Config != instance.Config && !instance.Restart
}

// catchUp makes the changes to tasks that a request left to it, in runs of neighbours.
func (c *Controller) catchUp(keys []state.InstanceKey) {
	var run job.Instances
	var first state.InstanceKey
	var to state.ConfigID
	flush := func() {
		if len(run) > 0 && to == 0 {
			c.do(Kill(first.Job(), run, job.ReasonScaledDown, ""))
		} else if len(run) > 0 {
			c.do(state.Reconfigure{Job: first.Job(), Instances: run, Config: to})
		}
		run = nil
	}
	for _, key := range keys {
		instance := c.state.Instance(key)
		task, _ := c.state.Task(instance.Task)
		if !task.State.Active() || task.Config == instance.Config || !isSurplus(instance, task) && !isOutdated(c.state.Job(key.Job()), instance, task) {
			continue
		}
		if key.Job() != first.Job() || instance.Config != to {
			flush()
			first, to = key, instance.Config
		}
		run.Append(key.Number())
	}
	flush()
}
