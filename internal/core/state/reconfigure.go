package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Reconfigure gives the current tasks of instances another configuration in
// place: each keeps its id, its state, its node and its place in line. A task
// that waits can take any; one that is placed must go on taking the same room.
type Reconfigure struct {
	Job       JobID         `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint"`
	Config    ConfigID      `cbor:"3,keyasint"`
}

func (Reconfigure) Kind() Kind { return kindReconfigure }

func (c Reconfigure) apply(s *State) error {
	j, err := s.findInstances(c.Job, c.Instances)
	if err != nil {
		return err
	}
	to, err := s.configOfRole(c.Config, j.Key.Role)
	if err != nil {
		return err
	}
	for number := range c.Instances.All() {
		if task, active := s.ActiveTask(KeyOf(c.Job, number)); !active || task.State.Placed() && !s.Config(task.Config).TakesRoomOf(to) {
			return fmt.Errorf("instance %d of job %s has no task that can take configuration %d in place", number, j.Key, c.Config)
		}
	}
	j = edit(&s.jobs, c.Job)
	s.expectChanges(c.Instances.Len())
	for number := range c.Instances.All() {
		task, _ := s.ActiveTask(KeyOf(c.Job, number))
		from, due := s.Config(task.Config), s.liftDue(task.Key())
		s.postUse(from, task.State, 0)
		s.chargeTasks(j, number, from, -1)
		task.Config = to.ID
		s.tasks.set(task.ID, task)
		s.postUse(to, 0, task.State)
		if s.chargeTasks(j, number, to, 1); due {
			s.settleDue(task.Key())
		}
		s.retain(to.ID, 1)
		s.retain(from.ID, -1)
		s.note(Change{Kind: TaskReconfigured, From: task.State, Was: from.ID, Task: task, Node: task.Node, Job: task.Job, Instance: task.Key()})
	}
	return nil
}

// TakesRoomOf reports whether tasks of the two configurations take the same of
// the same nodes, so that a node's ledger cannot tell them apart.
func (c *Config) TakesRoomOf(other *Config) bool {
	return c.Pool == other.Pool && c.Reservation == other.Reservation && c.Vector.Equal(other.Vector) && (c.Tier == job.Revocable) == (other.Tier == job.Revocable) &&
		slices.Equal(c.FixedPorts, other.FixedPorts) && slices.Equal(c.Volumes, other.Volumes)
}
