package engine

import (
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (e *Engine) onUpdate(caller access.Caller, key job.Key, request func(*state.Job, *state.Update) error) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		u := j.ActiveUpdate()
		if u == nil {
			return refusal.New(refusal.Conflict, "job %s has no active update; `stint update history %s` shows its versions, and `stint update restore` returns to one", key, key)
		}
		return request(j, u)
	})
}

// PauseUpdate holds an update where it is; its deadlines start over on resuming.
func (e *Engine) PauseUpdate(caller access.Caller, key job.Key) error {
	return e.onUpdate(caller, key, func(j *state.Job, u *state.Update) error {
		if u.State != u.State.Paused() {
			e.must(state.SetUpdateState{Job: j.ID, State: u.State.Paused(), Message: unlessBackward(u, "paused by "+caller.User)})
		}
		return nil
	})
}

// ResumeUpdate lifts a pause.
func (e *Engine) ResumeUpdate(caller access.Caller, key job.Key) error {
	return e.onUpdate(caller, key, func(j *state.Job, u *state.Update) error {
		if u.State != u.State.Paused() {
			return nil
		}
		next := u.State.Rolling()
		if u.Policy.Pulse > 0 && u.PulsedUntil <= e.Now() {
			next = u.State.AwaitingPulse()
		}
		e.must(state.SetUpdateState{Job: j.ID, State: next, Message: unlessBackward(u, "resumed by "+caller.User)})
		return nil
	})
}

// unlessBackward keeps the cause of a rollback as the update's message.
func unlessBackward(u *state.Update, message string) string {
	if u.State.Backward() {
		return ""
	}
	return message
}

// AbortUpdate ends an update and leaves each instance as it stands.
func (e *Engine) AbortUpdate(caller access.Caller, key job.Key) error {
	return e.onUpdate(caller, key, func(j *state.Job, _ *state.Update) error {
		e.must(state.SetUpdateState{Job: j.ID, State: state.UpdateAborted, Message: "aborted by " + caller.User})
		return nil
	})
}

// RollBackUpdate makes an update retrace its steps.
func (e *Engine) RollBackUpdate(caller access.Caller, key job.Key) error {
	return e.onUpdate(caller, key, func(j *state.Job, u *state.Update) error {
		if !u.State.Backward() {
			e.must(control.RollBack(j, "rolled back by "+caller.User)...)
		}
		return nil
	})
}

// PulseUpdate lets an update that needs pulses go on for another period. It
// never lifts a pause.
func (e *Engine) PulseUpdate(caller access.Caller, key job.Key) error {
	return e.onUpdate(caller, key, func(j *state.Job, u *state.Update) error {
		if u.Policy.Pulse == 0 {
			return refusal.New(refusal.Conflict, "the update of job %s needs no pulse; set update.pulse to make one wait for them", key)
		}
		e.must(state.Pulse{Job: j.ID, Until: e.Now().Add(u.Policy.Pulse)})
		return nil
	})
}

// RestoreVersion applies one of a job's earlier definitions again; version 0 is
// the one before the current.
func (e *Engine) RestoreVersion(caller access.Caller, key job.Key, version int) (Outcome, error) {
	var outcome Outcome
	err := e.onJob(caller, key, func(j *state.Job) error {
		if version == 0 {
			version = versionBefore(j)
		}
		d := j.VersionNumbered(version)
		if d == nil {
			return refusal.New(refusal.NotFound, "job %s remembers no such earlier version; `stint update history %s` shows those that it does", key, key)
		}
		spec, err := e.specToRestore(j, d)
		if err != nil {
			return err
		}
		s, err := e.resubmitAs(caller, j, d, spec)
		if err != nil {
			return err
		}
		// The job may have been of another kind then.
		if err := s.spec.Validate(); err != nil {
			return err
		}
		warnings, err := e.change(caller, func(p *pipeline) (err error) {
			outcome, err = s.apply(caller, p)
			return err
		})
		outcome.Warnings = append(outcome.Warnings, warnings...)
		return err
	})
	return outcome, err
}

// versionBefore passes over versions that were rolled back.
func versionBefore(j *state.Job) int {
	for _, u := range j.Updates {
		if u.To == j.Version && u.From != u.To {
			return u.From
		}
	}
	return j.Version - 1
}
