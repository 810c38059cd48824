package state

import (
	"fmt"
	"iter"
)

// Allocation is room on a node that is kept for an instance. It needs no task,
// and is in the log, so it outlasts both the instance's task and the leader.
// It may still be taken by tasks that are stopping. It ends when a task of the
// instance is placed, when the instance is closed, and when the node is removed.
type Allocation struct {
	Instance InstanceKey `cbor:"1,keyasint"`
	Node     NodeID      `cbor:"2,keyasint"`
	// Config says how much room it is, and who is charged for it.
	Config ConfigID `cbor:"3,keyasint"`
	GPUs   uint64   `cbor:"4,keyasint,omitempty"`
	// Kept is set on room that the instance had, or found free. It yields to work
	// that could evict the instance's task. Room that tasks were evicted for does not.
	Kept bool `cbor:"5,keyasint,omitempty"`
	// Until is when the scheduler gives it up, if no task has taken it.
	Until Time `cbor:"6,keyasint,omitempty"`
}

// Allocation returns the room that is kept for an instance.
func (s *State) Allocation(key InstanceKey) (Allocation, bool) { return s.allocations.get(key) }

// Allocations yields all allocations, in order of instance.
func (s *State) Allocations() iter.Seq[Allocation] { return s.allocations.values(0) }

// Allocate keeps room for instances, in place of any that they had, and stops
// the tasks that are to make way. The two are one decision, so that no leader
// sees the victims without those that they went for.
type Allocate struct {
	Allocations []Allocation `cbor:"1,keyasint,omitempty"`
	Victims     []Transition `cbor:"2,keyasint,omitempty"`
}

func (Allocate) Kind() Kind { return kindAllocate }

func (c Allocate) apply(s *State) error {
	for _, a := range c.Allocations {
		if err := s.checkAllocation(a); err != nil {
			return err
		}
	}
	if err := (Move{c.Victims}).apply(s); err != nil {
		return err
	}
	for _, a := range c.Allocations {
		s.retain(a.Config, 1)
		s.deallocate(a.Instance)
		s.allocations.set(a.Instance, a)
		s.note(Change{Kind: AllocationChanged, Job: a.Instance.Job(), Instance: a.Instance, Node: a.Node})
	}
	return nil
}

func (s *State) checkAllocation(a Allocation) error {
	n := s.Node(a.Node)
	if !s.Instance(a.Instance).Open() || n == nil || n.Status == NodeRemoved {
		return fmt.Errorf("instance %d of job %d cannot be kept room on node %d", a.Instance.Number(), a.Instance.Job(), a.Node)
	}
	_, err := s.configOfRole(a.Config, s.Job(a.Instance.Job()).Key.Role)
	return err
}

// Deallocate gives up the room that is kept for instances, where there is any.
type Deallocate struct {
	Instances []InstanceKey `cbor:"1,keyasint"`
}

func (Deallocate) Kind() Kind { return kindDeallocate }

func (c Deallocate) apply(s *State) error {
	for _, key := range c.Instances {
		s.deallocate(key)
	}
	return nil
}

func (s *State) deallocate(key InstanceKey) {
	if s.allocations.size == 0 {
		return
	}
	if a, kept := s.allocations.remove(key); kept {
		s.retain(a.Config, -1)
		s.note(Change{Kind: AllocationChanged, Job: key.Job(), Instance: key, Node: a.Node})
	}
}

func (s *State) deallocateNode(id NodeID) {
	var keys []InstanceKey
	for a := range s.Allocations() {
		if a.Node == id {
			keys = append(keys, a.Instance)
		}
	}
	for _, key := range keys {
		s.deallocate(key)
	}
}
