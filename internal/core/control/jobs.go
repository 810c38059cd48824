package control

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// settleJob moves a job on as a whole. Each part reads the job anew, since the
// one before may have changed it.
func (c *Controller) settleJob(id state.JobID) {
	j := c.state.Job(id)
	if j == nil || j.Outcome != state.Open {
		delete(c.disruptions, id)
		delete(c.alarms, id)
		if j != nil && j.Ended {
			c.history.endJob(id, j.EndedAt)
		}
		for dependent := range c.dependents[id] {
			c.jobs = append(c.jobs, dependent)
		}
		delete(c.dependents, id)
		return
	}
	c.history.reopenJob(id)
	if j.AwaitsJobs {
		c.awaitJobs(j)
	}
	if j.Kind == job.Cron {
		c.settleCron(id)
	}
	c.settleDisruptions(id)
	j = c.state.Job(id)
	// A service that was scaled to nothing has no outcome, and stays.
	if j.OpenInstances() == 0 && j.ActiveUpdate() == nil && (j.Kind == job.Batch || j.Kind == job.Service && j.Outcomes[state.Killed] > 0) {
		outcome, message := c.outcomeOfRun(j)
		c.do(state.EndJob{Job: id, Outcome: outcome, Message: message})
	} else if j.Kind == job.Cron && j.Policy.Cron.Schedule == "" && j.OpenFiring() == nil && j.OpenInstances() == 0 {
		c.do(state.EndJob{Job: id, Outcome: state.Killed, Message: "it was unscheduled"})
	}
}

// outcomeOfRun sums up instances that are all closed. It reads their outcomes,
// never their tasks', so pruning history cannot change it.
func (c *Controller) outcomeOfRun(j *state.Job) (state.Outcome, string) {
	for _, outcome := range []state.Outcome{state.Failed, state.Cancelled, state.Killed} {
		if j.Outcomes[outcome] > 0 {
			return outcome, c.explainOutcome(j, outcome)
		}
	}
	return state.Succeeded, ""
}

func (c *Controller) explainOutcome(j *state.Job, outcome state.Outcome) string {
	for number, instance := range c.state.Instances(j.ID, 0) {
		task, _ := c.state.Task(instance.Task)
		switch {
		case instance.Outcome != outcome:
		case outcome == state.Cancelled, c.state.Detail(task.ID).Message == DoubtMessage:
			return c.state.Detail(task.ID).Message
		case outcome == state.Failed && task.State == job.Failed:
			return fmt.Sprintf("instance %d failed: %s", number, DescribeEnd(c.state, task))
		}
	}
	return ""
}

// awaitJobs releases a job once all that it comes after have succeeded, and
// cancels it when one has not.
func (c *Controller) awaitJobs(j *state.Job) {
	waits := false
	for _, key := range j.Policy.After {
		// A job that is gone had succeeded: a failure would have cancelled this one.
		before := c.state.JobByKey(key)
		switch {
		case before == nil:
		case before.Outcome != state.Open && before.Outcome != state.Succeeded:
			all := c.state.AllInstances(j.ID)
			c.do(state.ReleaseJob{Job: j.ID}, state.CloseInstances{Job: j.ID, Instances: all, Outcome: state.Cancelled},
				Kill(j.ID, all, job.ReasonDependency, fmt.Sprintf("it comes after %s, which ended as %s", key, before.Outcome)))
			return
		case !before.Ended:
			waits = true
			if c.dependents[before.ID] == nil {
				c.dependents[before.ID] = map[state.JobID]bool{}
			}
			c.dependents[before.ID][j.ID] = true
		}
	}
	if !waits {
		c.do(state.ReleaseJob{Job: j.ID}, state.MoveInstances{Job: j.ID, Instances: c.state.AllInstances(j.ID), Waiting: job.Pending})
	}
}
