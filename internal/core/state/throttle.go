package state

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Throttle takes the waiting tasks of instances out of line, or gives those that
// are out of it another reason. It passes over tasks that have a node or have ended.
type Throttle struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Reason    job.Reason    `cbor:"3,keyasint"`
}

func (Throttle) Kind() Kind { return kindThrottle }

func (c Throttle) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	if c.Reason == job.NoReason || !c.Reason.Valid() {
		return fmt.Errorf("tasks cannot be throttled for reason %d", c.Reason)
	}
	for number := range c.Instances.All() {
		if task, _ := s.ActiveTask(KeyOf(c.Job, number)); task.State.Waiting() && task.Reason != c.Reason {
			s.move(Transition{Task: task.ID, To: job.Throttled, Reason: c.Reason})
		}
	}
	return nil
}

// SetHeld holds or releases those of the instances that are open. It moves no task.
type SetHeld struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint,omitempty"`
	Held      bool          `cbor:"3,keyasint,omitempty"`
	// Whole makes it hold for instances that open later too.
	Whole bool `cbor:"4,keyasint,omitempty"`
}

func (SetHeld) Kind() Kind { return kindSetHeld }

func (c SetHeld) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	if c.Whole {
		s.changeJob(c.Job, func(j *Job) { j.Held = c.Held })
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) { instance.Held = c.Held && instance.Open() })
	return nil
}
