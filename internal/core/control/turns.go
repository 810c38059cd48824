package control

// The tasks of a million instances take over a second to make, change or end, which
// nobody else should wait for. So a request changes only the instances and the first
// of their tasks, and the controller brings the others in line with their instances, some
// in each step. Nothing is lost by that: what an instance needs is read from the state.

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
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

// tasksInTurn returns how many of a job's n tasks to move now. If that is not all, the job is settled again in the next step.
func (c *Controller) tasksInTurn(id state.JobID, n int) int {
	switch {
	case slices.Contains(c.postponedJobs, id):
		return 0
	case n > TasksInOneTurn:
		c.postponedJobs, c.behind = append(c.postponedJobs, id), append(c.behind, id)
	}
	return min(n, TasksInOneTurn)
}

// NextTurn marks for Settle what has had to wait.
func (c *Controller) NextTurn() {
	c.jobs, c.postponedJobs = append(c.jobs, c.postponedJobs...), nil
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

// isToRetune reports whether a placed task has yet to take an edit in place.
func isToRetune(instance state.Instance, task state.Task) bool {
	return instance.Due && instance.Open() && task.State.Placed()
}

// catchUp makes the changes to tasks that a request left to it, in runs of neighbours.
func (c *Controller) catchUp(keys []state.InstanceKey) {
	var run job.Instances
	var id state.JobID
	var to state.ConfigID
	var stay *fit.Stay
	flush := func() {
		if len(run) > 0 && to == 0 {
			c.do(Kill(id, run, job.ReasonScaledDown, ""))
		} else if len(run) > 0 {
			// A node or a queue may have changed since the request.
			staying := stay.Among(run, c.state.Config(to))
			if len(staying) > 0 {
				c.do(state.Reconfigure{Job: id, Instances: staying, Config: to})
			}
			if rest := run.Without(staying); len(rest) > 0 {
				c.do(state.SetDue{Job: id, Instances: rest})
			}
		}
		run = nil
	}
	for _, key := range keys {
		instance := c.state.Instance(key)
		task, _ := c.state.Task(instance.Task)
		if !task.State.Active() || task.Config == instance.Config ||
			!isSurplus(instance, task) && !isToRetune(instance, task) && !isOutdated(c.state.Job(key.Job()), instance, task) {
			continue
		}
		if key.Job() != id || instance.Config != to {
			if flush(); key.Job() != id {
				stay = fit.NewStay(c.state, key.Job())
			}
			id, to = key.Job(), instance.Config
		}
		run.Append(key.Number())
	}
	flush()
}
