package control

import (
	"fmt"
	"time"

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
		// A task that was told to stop has failed only if that was the reason, and
		// that is nothing to an instance which has since been given something else to run.
		stopped := task.Before.Stopping() && (task.State != job.Failed || task.Config != instance.Config)
		if !instance.Open() || instance.Task != task.ID || !task.Before.Placed() {
			continue
		}
		j := c.state.Job(task.Job)
		switch {
		case j.Policy.NoRerun && wasTaken(j, instance, task):
			c.giveUp(j, task.Instance)
			continue
		case stopped || broken[task.Job]:
			continue
		case task.State == job.Finished && j.Kind != job.Service:
			c.do(state.CloseInstances{Job: j.ID, Instances: job.OneInstance(task.Instance), Outcome: state.Succeeded})
			// At once, since the rest may fail for the very reason that it has gone.
			c.followLeaders(c.state.Job(j.ID))
			continue
		case endedByItself(task) && j.Kind == job.Batch && !j.Policy.Gang &&
			c.state.Config(task.Config).Digest.Template != c.state.Config(instance.Config).Digest.Template:
			// The edit that it missed may be the cure, and has all its tries.
		case task.State == job.Failed && c.isForgiven(j, instance, task):
		case endedByItself(task):
			c.countFailure(j, instance, task)
		case task.Started && (task.Reason == job.ReasonNodeLost || task.Reason == job.ReasonMissing):
			c.countLoss(j, instance, task)
		}
		if j.Policy.Gang {
			breakGang(j.ID)
		}
	}
}

func endedByItself(task state.Task) bool {
	return task.State == job.Finished || task.State == job.Failed
}

// wasTaken reports whether a task that may have run has ended through neither its
// own doing nor its user's. A gang's other members have started even if it has not.
func wasTaken(j *state.Job, instance state.Instance, task state.Task) bool {
	if endedByItself(task) || instance.Restart || task.Created < j.Submitted || task.Before == job.Killing {
		return false
	}
	switch task.Reason {
	case job.ReasonRestarted, job.ReasonUpdated, job.ReasonGang, job.ReasonLeader:
		return false
	case job.ReasonNodeFault:
		return j.Policy.Gang
	}
	return true
}

func (c *Controller) countFailure(j *state.Job, instance state.Instance, task state.Task) {
	var shortRuns uint8
	if !task.Started || task.Changed.Sub(task.StartedAt) < c.options.ShortRun {
		shortRuns = min(instance.ShortRuns+1, 100)
	}
	c.do(state.CountRun{Instance: task.Key(), Failed: true, ShortRuns: shortRuns})
	if j.Kind == job.Service {
		return
	}
	failures := int(instance.Failures) + 1
	if j.Policy.Gang {
		failures = 0
		for _, member := range c.state.Instances(j.ID, 0) {
			failures += int(member.Failures)
		}
	}
	exitCode := -1
	if task.Exited {
		exitCode = int(task.ExitCode)
	}
	if j.Policy.MaxFailures > 0 && failures >= j.Policy.MaxFailures || !j.Policy.Retries(task.Reason, exitCode) {
		c.giveUp(j, task.Instance)
	}
}

const (
	// mostLosses is how many nodes an instance may lose. Its task may be what
	// brings them down, and would go on through the whole cluster.
	mostLosses = 5
	// A service loses nodes by chance over the years, so its count starts again
	// with a task that has run this long.
	innocentRun = time.Hour
)

func (c *Controller) countLoss(j *state.Job, instance state.Instance, task state.Task) {
	if j.Kind == job.Service && task.Changed.Sub(task.StartedAt) >= innocentRun {
		instance.Losses = 0
	}
	if c.do(state.CountLoss{Instance: task.Key(), Losses: instance.Losses + 1}); instance.Losses+1 >= mostLosses {
		c.giveUp(j, task.Instance)
	}
}

// Exonerate returns the command, if any, for a lost task that its node turns out
// to have kept: the node was only cut off, which is no doing of the task's.
func Exonerate(s *state.State, task state.Task) []state.Command {
	if instance := s.Instance(task.Key()); task.Lingering && task.Reason == job.ReasonNodeLost && instance.Open() && instance.Losses > 0 {
		return []state.Command{state.CountLoss{Instance: task.Key(), Losses: instance.Losses - 1}}
	}
	return nil
}

func describeLosses(number uint32) string {
	return fmt.Sprintf("instance %d was given up after %d nodes went down under it", number, mostLosses)
}

// GivenUp says which instance of a service no longer runs, and why; or returns "".
func GivenUp(s *state.State, j *state.Job) string {
	if j.Kind != job.Service || j.Outcomes[state.Failed] == 0 {
		return ""
	}
	for number, instance := range s.Instances(j.ID, 0) {
		if instance.Outcome == state.Failed {
			return describeLosses(number)
		}
	}
	return ""
}

// giveUp closes an instance as failed, and with it the rest of a gang.
func (c *Controller) giveUp(j *state.Job, number uint32) {
	affected := job.OneInstance(number)
	if j.Policy.Gang {
		affected = c.state.AllInstances(j.ID)
	}
	c.do(state.CloseInstances{Job: j.ID, Instances: affected, Outcome: state.Failed})
	if j.Policy.Gang {
		c.do(Kill(j.ID, affected, job.ReasonGang, fmt.Sprintf("instance %d of its gang failed", number)))
	} else if old, active := c.state.OutgoingTask(c.state.Instance(state.KeyOf(j.ID, number))); active {
		c.do(Kill(j.ID, job.OneInstance(old.Instance), job.ReasonKilled, describeLosses(number)))
	}
}

// fail stops a task, which then ends as FAILED and counts. In a gang one is
// enough, and the others follow it.
func (c *Controller) fail(task state.Task, reason job.Reason, message string) {
	if j := c.state.Job(task.Job); !j.Policy.Gang || j.Tasks[job.Restarting] == 0 {
		c.do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Restarting, Reason: reason, Message: message}}})
	}
}

// restartGang stops the members that still run and reopens those that had
// finished, since a gang runs again as one.
func (c *Controller) restartGang(id state.JobID) {
	j := c.state.Job(id)
	if j == nil || j.OpenInstances() == 0 {
		return
	}
	// A checkpoint takes all members, so if one is evicted the others are too, and get the same warning.
	stopAs := job.Restarting
	if c.state.Config(j.Config()).Checkpoint != nil {
		for member := range c.state.ActiveTasks(id) {
			if member.Evicted() {
				stopAs = member.State
			}
		}
	}
	c.do(state.MoveInstances{Job: id, Instances: c.state.AllInstances(id), Placed: stopAs, Reason: job.ReasonGang, Message: "another member of its gang stopped"})
	for number := range c.state.AllInstances(id).All() {
		if instance := c.state.Instance(state.KeyOf(id, number)); instance.Config != 0 && instance.Outcome == state.Succeeded {
			// It has missed the edits since it finished. A cron job's run keeps its templates.
			if newest := c.state.Config(j.ConfigOf(number)); newest != nil && newest.Digest.Template == c.state.Config(instance.Config).Digest.Template {
				instance.Config = newest.ID
			}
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
