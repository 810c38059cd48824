package control

// A notice is logged in the same entry as what it tells of, so a failover
// neither loses nor repeats it.

import (
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxNoticeMessage bounds the text of a notice, of which each user may keep many.
const maxNoticeMessage = 300

// tellOfStart waits for the first task of a run that starts.
func (c *Controller) tellOfStart(j *state.Job) {
	if !j.Policy.Notify.Wants(job.AtStart) || j.Told != "" {
		return
	}
	if hasStarted(j) {
		c.do(tell(c.state, j, state.Open, ""))
	} else {
		c.await(event{job: j.ID, kind: taskRuns}, j.ID)
	}
}

// tellOfEnd returns the command, if any, for a batch job that has ended, or a cron job's run.
func tellOfEnd(s *state.State, j *state.Job, outcome state.Outcome, message string) []state.Command {
	if n := j.Policy.Notify; j.Told != job.AtEnd && (n.Wants(job.AtEnd) || n.Wants(job.AtFailure) && outcome != state.Succeeded) {
		return []state.Command{tell(s, j, outcome, message)}
	}
	return nil
}

func tell(s *state.State, j *state.Job, outcome state.Outcome, message string) state.Command {
	return state.Tell{Job: j.ID, Notice: state.Notice{
		User: s.Config(j.Config()).User, Job: j.Key, Title: j.Policy.Title, Outcome: outcome,
		Message: strings.ToValidUTF8(message[:min(len(message), maxNoticeMessage)], ""), Mail: j.Policy.Notify.Mail,
	}}
}
