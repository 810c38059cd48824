package control

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// leadersOutcome returns how a job's leading groups have ended, which is Open
// while they have not, and whether it has any.
func (c *Controller) leadersOutcome(j *state.Job) (outcome state.Outcome, led bool) {
	if len(j.Groups) == 1 {
		return state.Open, false
	}
	var seen [state.Cancelled + 1]bool
	for _, g := range j.Groups {
		if !c.state.Config(g.Config).Leads {
			continue
		}
		led = true
		// The highest most often end last, so a group that goes on is told at once.
		for _, span := range slices.Backward(g.Instances) {
			for number := span.Last + 1; number > span.First; number-- {
				instance := c.state.Instance(state.KeyOf(j.ID, number-1))
				if instance.Outcome == state.Open {
					return state.Open, true
				}
				seen[instance.Outcome] = true
			}
		}
	}
	for _, outcome := range []state.Outcome{state.Failed, state.Cancelled, state.Killed, state.Succeeded} {
		if seen[outcome] {
			return outcome, true
		}
	}
	return state.Open, led
}

// followLeaders stops the rest of a job whose leading groups have ended. If those
// have succeeded, so have the rest, whose work was to serve them.
func (c *Controller) followLeaders(j *state.Job) {
	outcome, _ := c.leadersOutcome(j)
	if outcome == state.Open || j.OpenInstances() == 0 {
		return
	}
	if outcome != state.Succeeded {
		outcome = state.Killed
	}
	rest := c.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Open() })
	c.do(state.CloseInstances{Job: j.ID, Instances: rest, Outcome: outcome}, Kill(j.ID, rest, job.ReasonLeaderEnded, ""))
}

// missingLeader returns a job's leading instance, if that has yet to start a task.
func (c *Controller) missingLeader(j *state.Job) (number uint32, missing bool) {
	number, led := c.state.Leader(j)
	if !led {
		return 0, false
	}
	instance := c.state.Instance(state.KeyOf(j.ID, number))
	task, _ := c.state.Task(instance.Task)
	return number, instance.Open() && (!task.Started || !task.State.Placed())
}

// awaitLeader takes the rest of a job out of line while its leader is missing, and
// stops those that have a node, since they were told the address of a task that has
// ended. It acts in the log entry of that end, so a task that is assigned always has a leader.
func (c *Controller) awaitLeader(j *state.Job, leader uint32) {
	c.await(event{job: j.ID, kind: taskRuns}, j.ID)
	goesOn := func(s job.State) bool { return s == job.Pending || s.Placed() && !s.Stopping() }
	others := j.Tasks.Sum(goesOn)
	if own, _ := c.state.ActiveTask(state.KeyOf(j.ID, leader)); goesOn(own.State) {
		others--
	}
	if others == 0 {
		return
	}
	rest := c.state.InstancesWhere(j.ID, func(number uint32, instance state.Instance) bool {
		task, _ := c.state.Task(instance.Task)
		return number != leader && goesOn(task.State)
	})
	c.do(state.Throttle{Job: j.ID, Instances: rest, Reason: job.ReasonLeader},
		state.MoveInstances{Job: j.ID, Instances: rest, Placed: job.Restarting, Reason: job.ReasonLeader, Message: "its job's leading task starts again"})
}
