package engine

import (
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Hold keeps the tasks of instances from starting, or with none those of the
// whole job, later ones too. A task that has a node goes on.
func (e *Engine) Hold(caller access.Caller, key job.Key, instances job.Instances) error {
	return e.setHeld(caller, key, instances, true)
}

// Release undoes Hold. The tasks get their places in line back.
func (e *Engine) Release(caller access.Caller, key job.Key, instances job.Instances) error {
	return e.setHeld(caller, key, instances, false)
}

func (e *Engine) setHeld(caller access.Caller, key job.Key, named job.Instances, held bool) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		switch {
		case j.Kind == job.Service:
			return refusal.New(refusal.Conflict, "job %s is a service, which is never held; scale it to 0, or pause its update", key)
		case j.Outcome != state.Open:
			return refusal.New(refusal.Conflict, "job %s has ended (%s), so it has nothing to hold or release", key, j.Outcome)
		}
		instances, err := e.openAmong(j, named)
		if err != nil {
			return err
		}
		e.must(state.SetHeld{Job: j.ID, Instances: instances, Held: held, Whole: len(named) == 0 || j.Policy.Gang})
		return nil
	})
}
