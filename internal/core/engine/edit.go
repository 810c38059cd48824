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
	Queue            *string
	Priority         *int
	TimeLimit        *time.Duration
	MaxRunning, Nice *int
	Begin            *job.Moment
}

// Edit changes a job as applying its document with that change would. Unlike
// that, it needs no document, keeps the job's user, and never runs again what has ended.
func (e *Engine) Edit(caller access.Caller, key job.Key, edit Edit) (warnings []string, err error) {
	err = e.onJob(caller, key, func(j *state.Job) error {
		if j.Outcome != state.Open {
			return refusal.New(refusal.Conflict, "job %s has ended (%s), so there is nothing to edit; apply it again", key, j.Outcome)
		}
		if e.departsFromDefinition(j) {
			return refusal.New(refusal.Conflict, "not all instances of %s run its version %d, and an edit would start those that do not; apply its document with the change instead", key, j.Version)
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
		set(&spec.Policy.MaxRunning, edit.MaxRunning)
		set(&spec.Config.Nice, edit.Nice)
		set(&spec.Policy.Begin, edit.Begin)
		if err := spec.Validate(); err != nil {
			return err
		}
		s, err := e.resubmitAs(caller, j, &edited, spec)
		if err != nil {
			return err
		}
		if edit.Queue != nil && !caller.Admin {
			if mapped, _ := caller.Leaf(e.state.Queues(), *edit.Queue); mapped != s.leaf {
				return refusal.New(refusal.Denied, "the tree's mappings put the jobs of user %s in queue %s; ask an administrator to move this one", caller.User, mapped.Path).At("queue")
			}
		}
		if edit.Queue != nil || edit.Priority != nil {
			if err := caller.RequireSubmit(s.leaf, spec.Config.Priority); err != nil {
				return err
			}
		}
		s.edits = true
		outcome, err := s.apply(caller, &pipeline{Engine: e})
		warnings = outcome.Warnings
		return err
	})
	return warnings, err
}

func set[T any](field, stated *T) {
	if stated != nil {
		*field = *stated
	}
}

// departsFromDefinition reports whether a service has instances that are killed,
// or that an update which is over left on another template.
func (e *Engine) departsFromDefinition(j *state.Job) bool {
	if j.Kind != job.Service || j.ActiveUpdate() != nil {
		return false
	}
	template := e.state.Config(j.Config()).Digest.Template
	for number := range j.Instances().All() {
		if instance := e.state.Instance(state.KeyOf(j.ID, number)); !instance.Open() || e.state.Config(instance.Config).Digest.Template != template {
			return true
		}
	}
	return false
}
