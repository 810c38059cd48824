package control

import (
	"github.com/stint-scheduler/stint/internal/core/cron"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// alarm is a cron job's parsed schedule, and its first due time after a given one.
type alarm struct {
	policy      job.CronPolicy
	schedule    *cron.Schedule
	after, next state.Time
}

var firingOutcomes = map[state.Outcome]state.FiringStatus{
	state.Succeeded: state.FiringSucceeded, state.Failed: state.FiringFailed,
	state.Killed: state.FiringKilled, state.Cancelled: state.FiringCancelled,
}

func (c *Controller) settleCron(id state.JobID) {
	j := c.state.Job(id)
	if f := j.OpenFiring(); f != nil && f.Status == state.FiringRunning && j.OpenInstances() == 0 {
		outcome, message := c.outcomeOfRun(j)
		c.do(state.SetFiring{Job: id, Status: firingOutcomes[outcome], Message: message})
	}
	if due, ok := c.latestDue(c.state.Job(id)); ok {
		c.do(Fire(c.state, c.state.Job(id), due, false)...)
	}
	j = c.state.Job(id)
	if f := j.OpenFiring(); f != nil && f.Status == state.FiringWaiting && j.ActiveTasks() == 0 {
		c.do(state.StartRun{Job: id, AwaitsJobs: len(j.Policy.After) > 0}, state.SetInstances{Job: id, Instances: c.state.AllInstances(id).Without(j.Instances())})
		for _, g := range j.Groups {
			c.do(state.SetInstances{Job: id, Instances: g.Instances, Config: g.Config})
		}
		c.do(state.SetFiring{Job: id, Status: state.FiringRunning})
	}
}

// latestDue returns the newest due time that has not been dealt with; those
// before it, missed in an outage, never fire.
func (c *Controller) latestDue(j *state.Job) (state.Time, bool) {
	a := c.alarms[j.ID]
	if a == nil || a.policy != j.Policy.Cron {
		schedule, err := cron.Parse(j.Policy.Cron.Schedule, j.Policy.Cron.TimeZone)
		if err != nil {
			// It parsed when admitted, so only a zone that this release lacks gets here.
			return 0, false
		}
		a = &alarm{policy: j.Policy.Cron, schedule: schedule}
		c.alarms[j.ID] = a
	}
	if a.next == 0 || a.after != j.FiredUpTo {
		a.after, a.next = j.FiredUpTo, state.TimeOf(a.schedule.Next(j.FiredUpTo.UTC()))
	}
	if !c.reached(jobTimer, uint64(j.ID), a.next) {
		return 0, false
	}
	due, ok := a.schedule.Latest(j.FiredUpTo.UTC(), c.now().UTC())
	return state.TimeOf(due), ok
}

// SkipReason returns why a cron job would not run now, or "".
func SkipReason(s *state.State, j *state.Job) string {
	if leaf := s.Queues().Get(s.Config(j.Config()).Queue); leaf.Stopped {
		return "queue " + leaf.Path + " is stopped"
	}
	if j.OpenFiring() != nil && j.Policy.Cron.OnOverlap == job.OverlapSkip {
		return "the run before it has not ended"
	}
	return ""
}

// Fire returns the commands that record a due time and make way for its run.
func Fire(s *state.State, j *state.Job, due state.Time, manual bool) []state.Command {
	fire := state.Fire{Job: j.ID, Due: due, Manual: manual, Message: SkipReason(s, j)}
	if fire.Skip = fire.Message != ""; fire.Skip || j.OpenFiring() == nil {
		return []state.Command{fire}
	}
	const message = "the next run was due"
	all := s.AllInstances(j.ID)
	return []state.Command{
		state.SetFiring{Job: j.ID, Status: state.FiringKilled, Message: message},
		state.CloseInstances{Job: j.ID, Instances: all, Outcome: state.Killed},
		Kill(j.ID, all, job.ReasonOverlap, message),
		fire,
	}
}
