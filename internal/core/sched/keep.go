package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// An instance keeps its room when its task is restarted, updated or rolled back,
// and when it crashes and backs off. Without that, a service beside a backlog would
// lose its node to batch work in the moment between two tasks, and be down for hours.
// The instance yields only to work that could have evicted its task.
//
// An update to a smaller task keeps the old task's room until the update has ended,
// since a rollback would need it.

// noteRoomToKeep reads from a change whether an instance is to keep its task's room.
func (s *Scheduler) noteRoomToKeep(change *state.Change) {
	task := &change.Task
	switch {
	case change.Kind == state.TaskReconfigured:
		// The room goes with the task to its new queue, tier or priority.
		if a, kept := s.state.Allocation(task.Key()); kept && a.Config == change.Was {
			if to := s.state.Config(task.Config); to != nil && to.TakesRoomOf(s.state.Config(a.Config)) {
				a.Config = to.ID
				s.toKeep = append(s.toKeep, a)
			}
		}
	case change.Kind != state.TaskChanged || !change.From.Placed() || change.From.Stopping():
	case task.State == job.Restarting || task.State == job.Failed || task.State == job.Finished || task.State == job.Lost && s.isGang(task.Job):
		instance := s.state.Instance(task.Key())
		if !instance.Open() {
			return
		}
		had := state.Allocation{Instance: task.Key(), Node: task.Node, Config: task.Config, GPUs: task.GPUs, Kept: true, Until: s.now().Add(allocationLife)}
		// Not if its successor has room already, or was started beside it.
		next, kept := s.state.Allocation(task.Key())
		if instance.Outgoing != task.ID && (!kept || next.Kept && next.Node == task.Node && s.mayRollBack(had, s.state.Config(next.Config))) {
			s.toKeep = append(s.toKeep, had)
		}
	}
}

// mayRollBack reports whether an update is giving an instance a task that is smaller than the room that it had.
func (s *Scheduler) mayRollBack(had state.Allocation, next *state.Config) bool {
	old, record := s.state.Config(had.Config), s.state.Job(had.Instance.Job())
	return had.Kept && old != nil && record.ActiveUpdate() != nil && old.Vector.Covers(next.Vector) && !old.Vector.Equal(next.Vector)
}

// noteUpdateEnded gives up what was kept for a rollback.
func (s *Scheduler) noteUpdateEnded(j *mirror.Job, record *state.Job) {
	if !j.HasAllocations() || record.ActiveUpdate() != nil {
		return
	}
	for _, o := range j.Occupants {
		if o.IsAllocation() && o.Allocation.Beside != 0 && o.Allocation.Config != s.state.Instance(o.Key()).Config {
			s.void = append(s.void, o.Key())
		}
	}
}

func (s *Scheduler) isGang(id state.JobID) bool {
	record := s.state.Job(id)
	return record != nil && record.Policy.Gang
}

// Settle takes in the journal, and logs the room that instances keep or have
// ceased to. It must follow the controllers before each Flush, so that the end of a
// task and the allocation of its room are in one log entry.
func (s *Scheduler) Settle() error {
	for s.Sync(); len(s.toKeep)+len(s.void) > 0; s.Sync() {
		if err := s.logKeptRoom(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) logKeptRoom() error {
	kept := slices.DeleteFunc(s.toKeep, func(a state.Allocation) bool {
		n := s.state.Node(a.Node)
		task, _ := s.state.ActiveTask(a.Instance)
		// Room kept for a job that waits for others could be what those need.
		return !s.state.Instance(a.Instance).Open() || s.state.Job(a.Instance.Job()).AwaitsJobs || s.state.Config(a.Config) == nil ||
			n == nil || n.Status == state.NodeRemoved || n.Mode >= state.Draining || a.Kept && task.State.Placed() && !task.State.Stopping()
	})
	void := s.void
	s.toKeep, s.void = nil, nil
	return s.logAllocations(state.Allocate{Allocations: kept}, void)
}
