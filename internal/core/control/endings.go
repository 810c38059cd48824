package control

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// judgeEnded decides what each ended task means for its instance. Replacing
// those that stay open is left to settleInstances.
func (c *Controller) judgeEnded() {
	ended := c.ended
	c.ended = nil
	// One fault often takes several members of a gang at once, and counts once.
	broken := map[state.JobID]bool{}
	breakGang := func(id state.JobID) {
		if !broken[id] {
			broken[id] = true
			c.restartGang(id)
		}
	}
	for _, id := range takeSorted(&c.broken) {
		breakGang(id)
	}
	for _, task := range ended {
		c.rememberEnded(task)
		c.judgeDoubt(task)
		mark(&c.instances, task.Key())
		instance := c.state.Instance(task.Key())
		if !instance.Open() || instance.Task != task.ID || !task.Before.Placed() || task.Before.Stopping() || broken[task.Job] {
			continue
		}
		j := c.state.Job(task.Job)
		switch {
		case task.State == job.Finished && j.Kind != job.Service:
			c.do(state.CloseInstances{Job: j.ID, Instances: job.OneInstance(task.Instance), Outcome: state.Succeeded})
			continue
		case endedByItself(task):
			c.countFailure(j, instance, task)
		}
		if j.Policy.Gang {
			breakGang(j.ID)
		}
	}
}

func endedByItself(task state.Task) bool {
	return task.State == job.Finished || task.State == job.Failed
}

func (c *Controller) countFailure(j *state.Job, instance state.Instance, task state.Task) {
	var shortRuns uint8
	if !task.Started || task.Changed.Sub(task.StartedAt) < c.options.ShortRun {
		shortRuns = min(instance.ShortRuns+1, 100)
	}
	c.do(state.CountRun{Instance: task.Key(), Failed: true, ShortRuns: shortRuns})
	if j.Kind == job.Service || j.Policy.MaxFailures < 0 {
		return
	}
	failures, affected := int(instance.Failures)+1, job.OneInstance(task.Instance)
	if j.Policy.Gang {
		failures, affected = 0, c.state.AllInstances(j.ID)
		for _, member := range c.state.Instances(j.ID, 0) {
			failures += int(member.Failures)
		}
	}
	if failures < j.Policy.MaxFailures {
		return
	}
	c.do(state.CloseInstances{Job: j.ID, Instances: affected, Outcome: state.Failed})
	if j.Policy.Gang {
		c.do(Kill(j.ID, affected, job.ReasonGang, fmt.Sprintf("instance %d of its gang failed", task.Instance)))
	}
}

// restartGang stops the members that still run and reopens those that had
// finished, since a gang runs again as one.
func (c *Controller) restartGang(id state.JobID) {
	j := c.state.Job(id)
	if j == nil || j.OpenInstances() == 0 {
		return
	}
	c.do(state.MoveInstances{Job: id, Instances: c.state.AllInstances(id), Placed: job.Restarting, Reason: job.ReasonGang, Message: "another member of its gang stopped"})
	for number := range c.state.AllInstances(id).All() {
		if instance := c.state.Instance(state.KeyOf(id, number)); instance.Config != 0 && instance.Outcome == state.Succeeded {
			c.do(state.SetInstances{Job: id, Instances: job.OneInstance(number), Config: instance.Config, KeepFailures: true})
		}
	}
}

// Kill returns the command that stops the tasks of instances which are no
// longer open.
func Kill(id state.JobID, instances job.Instances, reason job.Reason, message string) state.Command {
	return state.MoveInstances{Job: id, Instances: instances, Waiting: job.Killed, Placed: job.Killing, Reason: reason, Message: message}
}

// Replace returns the command that stops the tasks of open instances, for new
// ones to follow.
func Replace(id state.JobID, instances job.Instances, reason job.Reason) state.Command {
	return state.MoveInstances{Job: id, Instances: instances, Waiting: job.Killed, Placed: job.Restarting, Reason: reason}
}

// DescribeEnd says in a few words how a task ended.
func DescribeEnd(s *state.State, task state.Task) string {
	switch message := s.Detail(task.ID).Message; {
	case message != "":
		return message
	case task.Exited && (task.Reason == job.ReasonExited || task.Reason == job.NoReason):
		return fmt.Sprintf("exit code %d", task.ExitCode)
	case task.Reason != job.NoReason:
		return task.Reason.String()
	}
	return task.State.String()
}
