package engine

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Edit is a change of scheduling attributes. What is nil stays as it is.
type Edit struct {
	Queue     *string
	Priority  *int
	TimeLimit *time.Duration
}

// Edit changes a job as applying its document with that change would. Unlike
// that, it needs no document, keeps the job's user, and never starts a job again.
func (e *Engine) Edit(caller access.Caller, key job.Key, edit Edit) (warnings []string, err error) {
	err = e.onJob(caller, key, func(j *state.Job) error {
		if j.Outcome != state.Open {
			return refusal.New(refusal.Conflict, "job %s has ended (%s), so there is nothing to edit; apply it again", key, j.Outcome)
		}
		// What is edited counts as written, so that applying the old document undoes it.
		spec, edited := e.state.Spec(j, j.Definition), *j.Definition
		if edit.Queue != nil {
			spec.Config.Queue, edited.Asked.Queue = *edit.Queue, *edit.Queue
		}
		if edit.Priority != nil {
			spec.Config.Priority, edited.Asked.Priority = *edit.Priority, true
		}
		if edit.TimeLimit != nil {
			spec.Config.TimeLimit = *edit.TimeLimit
			for i := range spec.Groups {
				spec.Groups[i].TimeLimit = 0
			}
		}
		if err := spec.Validate(); err != nil {
			return err
		}
		s, err := e.resubmitAs(caller, j, &edited, spec)
		if err != nil {
			return err
		}
		if edit.Queue != nil || edit.Priority != nil {
			if err := caller.RequireSubmit(s.leaf, spec.Config.Priority); err != nil {
				return err
			}
		}
		outcome, err := s.apply(caller, &pipeline{Engine: e})
		warnings = outcome.Warnings
		return err
	})
	return warnings, err
}
