package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Nothing is stopped until its replacement has room. Before an update, a restart
// or a drain stops a task, it asks MakeRoom. The replacement then competes like a
// pending task, although it does not exist yet: it may take the room of the old task,
// or other room, and holds or evicts if there is none. Where a task would be placed,
// its instance gets an allocation, and the old task can go.

// MakeRoom reports whether an instance's next task, with the given configuration,
// has room. If not, the scheduler looks for it from now on, and the journal shows an
// AllocationChanged for the instance when it is worth asking again. It gives no command.
//
// It is true at once if no task would be lost by stopping, and for a gang, which
// restarts as one in the room that it has.
func (s *Scheduler) MakeRoom(key state.InstanceKey, next state.ConfigID) bool {
	if _, replaceable := s.replaceable(key); !replaceable {
		return true
	}
	if a, allocated := s.state.Allocation(key); allocated && a.Config == next && !slices.Contains(s.void, key) {
		return true
	}
	if s.replacing[key] != next {
		s.replacing[key], s.instances = next, append(s.instances, key)
	}
	return false
}

// CancelRoom takes back MakeRoom for a task that is not to be replaced after all.
func (s *Scheduler) CancelRoom(key state.InstanceKey) {
	if s.replacing[key] != 0 {
		delete(s.replacing, key)
		s.instances = append(s.instances, key)
	}
	if a, allocated := s.state.Allocation(key); allocated {
		if task, replaceable := s.replaceable(key); replaceable && (a.Node != task.Node || !s.mayRollBack(a, s.state.Config(task.Config))) {
			s.void = append(s.void, key)
		}
	}
}

// WhyNoRoom says in a sentence what the replacement that MakeRoom looks for is waiting for.
func (s *Scheduler) WhyNoRoom(key state.InstanceKey) string {
	s.Sync()
	var cause Cause
	if r := s.replacements[key]; r != nil {
		s.explain(r, &cause)
	}
	return cause.Message
}

func (s *Scheduler) replaceable(key state.InstanceKey) (state.Task, bool) {
	task, _ := s.state.ActiveTask(key)
	return task, task.State.Placed() && !task.State.Stopping() && s.state.Instance(key).Open() && !s.isGang(key.Job())
}

// followReplacement keeps a request for an instance just while its replacement is looked for.
func (s *Scheduler) followReplacement(key state.InstanceKey) {
	next, r := s.replacing[key], s.replacements[key]
	if next == 0 && r == nil {
		return
	}
	task, replaceable := s.replaceable(key)
	bound := s.state.Instance(key).Node
	if r != nil && replaceable && r.replaces == task.ID && r.key.config == next && r.key.bound == bound {
		return
	}
	if s.stopReplacing(key); !replaceable || next == 0 {
		return
	}
	j, config := s.configOf(key.Job(), next, bound)
	if config == nil {
		return
	}
	defer s.cluster.Release(config)
	// Room that was made for another configuration would be in its way.
	if s.cluster.Allocation(key) != nil {
		s.void = append(s.void, key)
	}
	r = s.addRequest(j, requestKey{job: j.ID, config: next, since: task.Since, seniority: 3, bound: bound, own: key})
	r.replaces, s.replacing[key], s.replacements[key] = task.ID, next, r
	s.addTask(r, mirror.Pending{Instance: key.Number(), Config: config})
}

func (s *Scheduler) stopReplacing(key state.InstanceKey) {
	if r := s.replacements[key]; r != nil {
		r.leaf.wake()
		s.removeTask(r, 0)
	}
	delete(s.replacements, key)
	delete(s.replacing, key)
}
