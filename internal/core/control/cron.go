package control

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var firingOutcomes = map[state.Outcome]state.FiringStatus{
	state.Succeeded: state.FiringSucceeded, state.Failed: state.FiringFailed,
	state.Killed: state.FiringKilled, state.Cancelled: state.FiringCancelled,
}

func (c *Controller) settleCron(id state.JobID) {
	j := c.state.Job(id)
	if f := j.OpenFiring(); f != nil && f.Status == state.FiringRunning && j.OpenInstances() == 0 {
		outcome, message := c.outcomeOfRun(j)
		c.do(state.SetFiring{Job: id, Status: firingOutcomes[outcome], Message: message})
		c.do(tellOfEnd(c.state, c.state.Job(id), outcome, message)...)
	}
	c.fireIfDue(c.state.Job(id), func(due state.Time) { c.do(Fire(c.state, c.state.Job(id), due, false)...) })
	j = c.state.Job(id)
	if f := j.OpenFiring(); f != nil && f.Status == state.FiringWaiting && j.ActiveTasks() == 0 {
		c.do(state.StartRun{Job: id, AwaitsJobs: len(j.Policy.After) > 0}, state.SetInstances{Job: id, Instances: c.state.AllInstances(id).Without(j.Instances())})
		for _, g := range j.Groups {
			c.do(state.SetInstances{Job: id, Instances: g.Instances, Config: g.Config})
		}
		c.do(state.SetFiring{Job: id, Status: state.FiringRunning})
	}
}

// SkipReason returns why a cron job would not run now, or "".
func SkipReason(s *state.State, j *state.Job) string {
	if leaf := s.Queues().Get(s.Config(j.Config()).Queue); leaf.Stopped {
		return "queue " + leaf.Path + " is stopped"
	}
	switch f := j.OpenFiring(); {
	case f == nil:
	case f.Status == state.FiringWaiting || !j.Begun():
		// Ending it would only send the same work to the back of the line.
		return "the run before it has not started yet, and keeps its place in line"
	case j.Policy.Cron.OnOverlap == job.OverlapSkip:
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
	return append(tellOfEnd(s, j, state.Killed, message),
		state.SetFiring{Job: j.ID, Status: state.FiringKilled, Message: message},
		state.CloseInstances{Job: j.ID, Instances: all, Outcome: state.Killed},
		Kill(j.ID, all, job.ReasonOverlap, message),
		fire,
	)
}
