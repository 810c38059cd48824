package state

// A request that changes very many instances leaves most of their tasks to the controller.
// Quota is charged by the task, yet the next admission must count what this one took. So
// an instance that is Due is charged what it is to run, in place of the task that it has.
// It ceases to be due when the two are the same.

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
)

// SetDue sets or clears Instance.Due.
type SetDue struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Due       bool          `cbor:"3,keyasint,omitempty"`
}

func (SetDue) Kind() Kind { return kindSetDue }

func (c SetDue) apply(s *State) error {
	if _, err := s.findInstances(c.Job, c.Instances); err != nil {
		return err
	}
	s.changeInstances(c.Job, c.Instances, func(instance *Instance) { instance.Due = c.Due })
	return nil
}

// wantedAndHad returns the configurations that an instance is to run and that its task has. Either may be 0.
func (s *State) wantedAndHad(instance Instance) (wanted, had ConfigID) {
	if instance.Open() {
		wanted = instance.Config
	}
	if task := s.tasks.find(instance.Task); task != nil && task.State.Active() {
		had = task.Config
	}
	return wanted, had
}

// postDue enters what an instance is charged beyond its task, or takes that out. It
// must enclose every change to either, and returns whether the instance is still due.
func (s *State) postDue(instance Instance, sign int64) bool {
	if !instance.Due {
		return false
	}
	wanted, had := s.wantedAndHad(instance)
	post := func(id ConfigID, sign int64) {
		if c := s.Config(id); c != nil && c.Class == quota.ProdShared {
			s.charged(c)[c.Class].AddTimes(c.Charge, sign)
		}
	}
	post(wanted, sign)
	post(had, -sign)
	return wanted != had
}

// liftDue and settleDue enclose a change to the task of an instance.
func (s *State) liftDue(key InstanceKey) (due bool) { return s.postDue(s.Instance(key), -1) }

func (s *State) settleDue(key InstanceKey) {
	instance := s.instances.slot(key)
	instance.Due = s.postDue(*instance, 1)
}
