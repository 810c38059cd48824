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
	if j != nil {
		c.noteIfCrowded(j.Key.Role)
	}
	// Whatever has changed may make it count as started, or as up.
	delete(c.awaiting[event{job: id, kind: taskRuns}], id)
	c.announce(event{job: id, kind: taskRuns})
	if j == nil || j.Outcome != state.Open {
		delete(c.disruptions, id)
		delete(c.alarms, id)
		delete(c.covered, id)
		delete(c.staleSecrets, id)
		delete(c.drainsHeld, id)
		delete(c.succeededOn, id)
		delete(c.witnesses, id)
		if j != nil && j.Ended {
			c.history.endJob(j, j.EndedAt)
			// An edit of a job that has long ended is no news.
			if j.Kind == job.Batch && j.EndedAt == c.state.Now() {
				c.do(tellOfEnd(c.state, j, j.Outcome, j.Message)...)
			}
		}
		delete(c.gates, id)
		c.announceEnd(id)
		return
	}
	c.history.reopenJob(j)
	if !finishes(j) {
		for node := range c.drainsHeld[id] {
			c.drainAgain(node)
		}
		delete(c.drainsHeld, id)
	}
	if j.AwaitsJobs {
		if c.awaitJobs(j); c.state.Job(id).Outcome != state.Open {
			return
		}
	}
	c.tellOfStart(c.state.Job(id))
	c.followLeaders(c.state.Job(id))
	c.settleGate(c.state.Job(id))
	if j.Kind == job.Cron {
		c.settleCron(id)
	}
	if j.Kind == job.Service {
		c.settleSecrets(c.state.Job(id))
		c.settleCover(c.state.Job(id))
	}
	c.settleDisruptions(id)
	j = c.state.Job(id)
	// A service that was scaled to nothing has no outcome, and stays.
	if j.OpenInstances() == 0 && j.ActiveUpdate() == nil && (j.Kind == job.Batch || j.Kind == job.Service && j.Outcomes[state.Killed]+j.Outcomes[state.Failed] > 0) {
		outcome, message := c.outcomeOfRun(j)
		c.do(state.EndJob{Job: id, Outcome: outcome, Message: message})
	} else if j.Kind == job.Cron && j.Policy.Cron.Schedule == "" && j.OpenFiring() == nil && j.OpenInstances() == 0 {
		c.do(state.EndJob{Job: id, Outcome: state.Killed, Message: "it was unscheduled"})
	}
}

// outcomeOfRun sums up instances that are all closed. It reads their outcomes,
// never their tasks', so pruning history cannot change it.
func (c *Controller) outcomeOfRun(j *state.Job) (state.Outcome, string) {
	leaders, led := c.leadersOutcome(j)
	for _, outcome := range []state.Outcome{state.Failed, state.Cancelled, state.Killed} {
		if led && outcome == leaders || !led && j.Outcomes[outcome] > 0 {
			return outcome, c.explainOutcome(j, outcome)
		}
	}
	return state.Succeeded, c.explainOlderWork(j)
}

// explainOlderWork keeps a job that was changed on the way from passing for a
// success of its last version alone.
func (c *Controller) explainOlderWork(j *state.Job) string {
	if len(j.Versions) == 1 || j.Kind != job.Batch {
		return ""
	}
	if older := OlderWork(c.state, j); older > 0 {
		return fmt.Sprintf("%d of its %d instances ran an earlier version than %d", older, j.Size(), j.Version)
	}
	return ""
}

// OlderWork counts a batch job's instances whose last task ran something else than the job does now.
func OlderWork(s *state.State, j *state.Job) (older int) {
	same := map[[2]state.ConfigID]bool{}
	for _, g := range j.Groups {
		for number := range g.Instances.All() {
			task, remembered := s.Task(s.Instance(state.KeyOf(j.ID, number)).Task)
			if !remembered || task.Config == g.Config {
				continue
			}
			pair := [2]state.ConfigID{task.Config, g.Config}
			if _, known := same[pair]; !known {
				ran, wanted := job.Spec{Config: s.Config(task.Config).Config}, job.Spec{Config: s.Config(g.Config).Config}
				same[pair] = ran.Fingerprint().Work == wanted.Fingerprint().Work
			}
			if !same[pair] {
				older++
			}
		}
	}
	return older
}

func (c *Controller) explainOutcome(j *state.Job, outcome state.Outcome) string {
	for number, instance := range c.state.Instances(j.ID, 0) {
		task, _ := c.state.Task(instance.Task)
		switch {
		case instance.Outcome != outcome:
		case outcome == state.Cancelled, c.state.Detail(task.ID).Message == DoubtMessage:
			return c.state.Detail(task.ID).Message
		case outcome == state.Failed && instance.Losses >= mostLosses:
			return describeLosses(number)
		case outcome == state.Failed && task.State == job.Failed:
			return fmt.Sprintf("instance %d failed: %s", number, DescribeEnd(c.state, task))
		case outcome == state.Failed && j.Policy.NoRerun && task.Node != 0 && task.Reason != job.ReasonGang:
			return fmt.Sprintf("instance %d does not run again, as rerun is false: %s", number, DescribeEnd(c.state, task))
		}
	}
	return ""
}
