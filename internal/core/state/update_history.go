package state

import (
	"fmt"
	"slices"
)

// keptUpdateChanges bounds an update's history, to which each late pulse adds.
const keptUpdateChanges = 32

// UpdateChange is an update's entry into a state.
type UpdateChange struct {
	// Number counts an update's changes from 0.
	Number int         `cbor:"1,keyasint,omitempty"`
	State  UpdateState `cbor:"2,keyasint,omitempty"`
	At     Time        `cbor:"3,keyasint,omitempty"`
	// User is who asked for it, if anyone did, and Message their note or else the cause.
	User    string `cbor:"4,keyasint,omitempty"`
	Message string `cbor:"5,keyasint,omitempty"`
}

// NextChange returns the number that the update's next change of state will have.
func (u *Update) NextChange() int {
	if len(u.History) == 0 {
		return 0
	}
	return u.History[len(u.History)-1].Number + 1
}

// record adds the present state to the history, which keeps its first entry and the newest.
func (u *Update) record(message string) {
	change := UpdateChange{Number: u.NextChange(), State: u.State, At: u.Changed, Message: message}
	if u.History = append(slices.Clone(u.History), change); len(u.History) > keptUpdateChanges {
		u.History = slices.Delete(u.History, 1, 2)
	}
}

// Pass is the work on a step in one direction. It is zero until that has begun.
type Pass struct {
	Status StepStatus `cbor:"1,keyasint,omitempty"`
	Began  Time       `cbor:"2,keyasint,omitempty"`
	Ended  Time       `cbor:"3,keyasint,omitempty"`
}

// Pass returns the work on the step in its update's latest direction.
func (s Step) Pass() Pass {
	switch s.Status {
	case StepInFlight:
		return Pass{Status: s.Status, Began: s.Began}
	case StepDone, StepFailed:
		return Pass{s.Status, s.Began, s.Since}
	}
	return Pass{}
}

// NoteUpdate says who asked for one change of a job's newest update, and why.
type NoteUpdate struct {
	Job    JobID  `cbor:"1,keyasint"`
	Change int    `cbor:"2,keyasint,omitempty"`
	User   string `cbor:"3,keyasint,omitempty"`
	// Note and Annotations, unless empty, replace the change's message and the update's annotations.
	Note        string            `cbor:"4,keyasint,omitempty"`
	Annotations map[string]string `cbor:"5,keyasint,omitempty"`
}

func (NoteUpdate) Kind() Kind { return kindNoteUpdate }

func (c NoteUpdate) apply(s *State) error {
	j, err := s.findJob(c.Job)
	if err != nil {
		return err
	}
	i := -1
	if u := j.LastUpdate(); u != nil {
		i = slices.IndexFunc(u.History, func(change UpdateChange) bool { return change.Number == c.Change })
	}
	if i < 0 {
		return fmt.Errorf("job %s has no update with change %d", j.Key, c.Change)
	}
	s.changeJob(c.Job, func(j *Job) {
		u := j.LastUpdate()
		u.History = slices.Clone(u.History)
		if u.History[i].User = c.User; c.Note != "" {
			u.History[i].Message = c.Note
		}
		if len(c.Annotations) > 0 {
			u.Annotations = c.Annotations
		}
	})
	return nil
}
