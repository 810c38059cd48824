package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Nothing is stopped until its replacement has room. Before an update, a restart
// or a drain stops a task, it asks MakeRoom. The replacement then competes like a
// pending task, although it does not exist yet: it may take the room of the old task,
// or other room, and holds or evicts if there is none. Where a task would be placed,
// its instance gets an allocation. Once no other task is left in that room, the old one can go.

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
	if s.replacing[key] != next {
		s.replacing[key], s.instances = next, append(s.instances, key)
	}
	if a, allocated := s.state.Allocation(key); !allocated || a.Config != next {
		return false
	}
	s.Sync()
	o := s.cluster.Allocation(key)
	if o != nil && s.isOutOfReach(o) {
		s.doubted = append(s.doubted, key)
		return false
	}
	if o == nil || s.isVacant(o) {
		return o != nil
	}
	if !slices.Contains(s.awaited[o.Node], key) {
		s.awaited[o.Node] = append(s.awaited[o.Node], key)
	}
	return false
}

// isOutOfReach reports whether an allocation's node has since been drained, lost or
// changed, or a maximum or a role's limit has ceased to leave room for the replacement.
func (s *Scheduler) isOutOfReach(allocation *mirror.Occupant) bool {
	if reason := fit.Test(&allocation.Config.Shape.Task, &allocation.Node.Node); !reason.Fits() {
		return reason.Rule != fit.Disconnected
	}
	allocation.Node.Pool.Reshare()
	defer s.trial().Undo(s.trial().Mark())
	s.trial().Lift(allocation)
	if old := s.cluster.Task(s.state.Instance(allocation.Key()).Task); old != nil {
		s.trial().Lift(old)
	}
	need := s.state.Config(allocation.Allocation.Config).Vector
	ceilings := slices.DeleteFunc(allocation.Config.Class.Ceilings(nil, need), func(c mirror.Ceiling) bool { return c.Kind == mirror.UserLimit })
	return !mirror.WillAdmit(ceilings, need)
}

// isVacant reports whether no other instance's task is still in an allocation's room.
func (s *Scheduler) isVacant(allocation *mirror.Occupant) bool {
	// The occupant takes only what the instance's own task does not have there.
	return allocation.Node.Free.Short(allocation.Config.Config) < 0
}

// noteExit has the allocations that are now vacant logged again, which tells the controllers.
func (s *Scheduler) noteExit(n *mirror.Node) {
	if len(s.awaited) == 0 {
		return
	}
	s.awaited[n] = slices.DeleteFunc(s.awaited[n], func(key state.InstanceKey) bool {
		o := s.cluster.Allocation(key)
		if o == nil || o.Node != n || !s.isVacant(o) {
			return o == nil || o.Node != n
		}
		if a, allocated := s.state.Allocation(key); allocated {
			s.toKeep = append(s.toKeep, a)
		}
		return true
	})
	if len(s.awaited[n]) == 0 {
		delete(s.awaited, n)
	}
}

// CancelRoom takes back MakeRoom for a task that is not to be replaced after all.
func (s *Scheduler) CancelRoom(key state.InstanceKey) {
	delete(s.replacing, key)
	s.instances = append(s.instances, key)
}

// WhyNoRoom says in a sentence what the replacement that MakeRoom looks for is waiting for.
func (s *Scheduler) WhyNoRoom(key state.InstanceKey) string {
	s.Sync()
	var cause Cause
	if r := s.replacements[key]; r != nil {
		s.explain(r, &cause)
	} else if o := s.cluster.Allocation(key); o != nil && !s.isVacant(o) {
		return "room on " + o.Node.Name + " is kept for it while other tasks stop"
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
	if !replaceable {
		delete(s.replacing, key)
	}
	a, _ := s.state.Allocation(key)
	wanted, footing := replaceable && next != 0 && a.Config != next, s.state.Footing(key, next)
	if wanted && r != nil && r.replaces == task.ID && r.key.config == next && r.key.footing == footing {
		return
	}
	if s.dropReplacement(key); !wanted {
		return
	}
	j, config := s.configOf(key.Job(), next, footing)
	if config == nil {
		return
	}
	defer s.cluster.Release(config)
	r = s.addRequest(j, requestKey{job: j.ID, config: next, since: task.Since, seniority: replacement, footing: footing, own: key})
	r.replaces, s.replacements[key] = task.ID, r
	s.addTask(r, mirror.Pending{Instance: key.Number(), Config: config})
}

func (s *Scheduler) dropReplacement(key state.InstanceKey) {
	if r := s.replacements[key]; r != nil {
		r.leaf.wake()
		s.removeTask(r, 0)
	}
	delete(s.replacements, key)
}
