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
		c.tell(j, state.Open, "")
	} else {
		c.await(event{job: j.ID, kind: taskRuns}, j.ID)
	}
}

// tellOfEnd is for a batch job that has ended, or a cron job's run.
func (c *Controller) tellOfEnd(j *state.Job, outcome state.Outcome, message string) {
	if n := j.Policy.Notify; j.Told != job.AtEnd && (n.Wants(job.AtEnd) || n.Wants(job.AtFailure) && outcome != state.Succeeded) {
		c.tell(j, outcome, message)
	}
}

func (c *Controller) tell(j *state.Job, outcome state.Outcome, message string) {
	c.do(state.Tell{Job: j.ID, Notice: state.Notice{
		User: c.state.Config(j.Config()).User, Job: j.Key, Title: j.Policy.Title, Outcome: outcome,
		Message: strings.ToValidUTF8(message[:min(len(message), maxNoticeMessage)], ""), Mail: j.Policy.Notify.Mail,
	}})
}
