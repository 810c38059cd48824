package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// An instance keeps its room when its task is restarted, updated or rolled back,
// and when it crashes and backs off. Without that, a service beside a backlog would
// lose its node to batch work in the moment between two tasks, and be down for hours.
// The instance yields only to work that could have evicted its task.
//
// If an update makes a task smaller, or moves it where the old one could not go,
// the old task's room is kept until the update has ended, since a rollback would need it.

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
		if instance.Outgoing != task.ID && (!kept || next.Kept && next.Node == task.Node && s.isForRollback(had) && s.shrinks(had.Config, next.Config)) {
			s.toKeep = append(s.toKeep, had)
		}
	}
}

func (s *Scheduler) shrinks(from, to state.ConfigID) bool {
	old, next := s.state.Config(from), s.state.Config(to)
	return next.FitsInRoomOf(old) && !old.FitsInRoomOf(next)
}

// isForRollback reports whether room is that of what an instance ran before the update that is under way.
func (s *Scheduler) isForRollback(a state.Allocation) bool {
	step, _ := s.state.Step(a.Instance)
	return a.Kept && step.From == a.Config && s.state.Job(a.Instance.Job()).ActiveUpdate() != nil
}

// keepForRollback is called when a task has been placed by an allocation. It keeps the
// room from before the update, unless the task's own would do for a rollback.
func (s *Scheduler) keepForRollback(task *mirror.Occupant, had state.Allocation) {
	if !s.isForRollback(had) {
		record, _ := s.state.Task(task.Task)
		previous, _ := s.state.Task(record.Previous)
		had = state.Allocation{Instance: task.Key(), Node: previous.Node, Config: previous.Config, GPUs: previous.GPUs, Kept: true, Until: s.now().Add(allocationLife)}
	}
	n := s.cluster.Node(had.Node)
	if n == nil || !s.isForRollback(had) {
		return
	}
	old := s.cluster.Use(had.Config, task.Job.Service, state.Footing{})
	if old == nil {
		return
	}
	defer s.cluster.Release(old)
	if old.FitsInRoomOf(task.Config.Config) && fit.Ever(&old.Shape.Task, &task.Node.Node).Fits() {
		return
	}
	// Other work may have been promised that room since.
	mark := s.trial().Mark()
	s.trial().Lift(task)
	free := fit.Test(&old.Shape.Task, &n.Node, fit.Room{Room: &n.Future, Lack: fit.Short}).Fits()
	had.GPUs = n.LaterDevices(&n.Future, old.Config)
	if s.trial().Undo(mark); free {
		s.cluster.Allocate(task.Job, old, had, s.now())
	}
}

// noteUpdateEnded has Settle look at what was kept for a rollback.
func (s *Scheduler) noteUpdateEnded(j *mirror.Job, record *state.Job) {
	if !j.HasAllocations() || record.ActiveUpdate() != nil {
		return
	}
	for _, o := range j.Occupants {
		if o.IsAllocation() {
			s.doubtAllocation(o.Key())
		}
	}
}

func (s *Scheduler) doubtAllocation(key state.InstanceKey) {
	if s.isVoid(key) {
		s.doubted = append(s.doubted, key)
	}
}

// isVoid reports whether an instance has an allocation that no task will take up:
// its task runs, and the room is neither for a replacement nor for a rollback.
func (s *Scheduler) isVoid(key state.InstanceKey) bool {
	a, allocated := s.state.Allocation(key)
	if !allocated || s.cluster.Allocation(key) == nil {
		return allocated
	}
	if next := s.replacing[key]; next != 0 {
		return a.Config != next || s.isOutOfReach(s.cluster.Allocation(key))
	}
	task, _ := s.state.ActiveTask(key)
	if task.State == job.Throttled {
		return task.Reason != job.ReasonBackOff // nothing bounds its wait
	}
	return task.State.Placed() && !task.State.Stopping() && (task.Config == a.Config || !s.isForRollback(a))
}

func (s *Scheduler) isGang(id state.JobID) bool {
	record := s.state.Job(id)
	return record != nil && record.Policy.Gang
}

// Settle takes in the journal, and logs run times, terms, and the room that instances keep or have
// ceased to. It must follow the controllers before each Flush, so that the end of a
// task and the allocation of its room are in one log entry.
func (s *Scheduler) Settle() error {
	for s.Sync(); len(s.toKeep)+len(s.doubted) > 0; s.Sync() {
		if err := s.logKeptRoom(); err != nil {
			return err
		}
	}
	err := cmp.Or(s.runs.Save(s.writer), s.terms.Save(s.writer))
	s.journal.Next() // Records are nothing to the mirror.
	return err
}

func (s *Scheduler) logKeptRoom() error {
	kept := slices.DeleteFunc(s.toKeep, func(a state.Allocation) bool {
		n := s.state.Node(a.Node)
		// Room kept for a job that waits for others could be what those need.
		return !s.state.Instance(a.Instance).Open() || s.state.Job(a.Instance.Job()).AwaitsJobs || s.state.Config(a.Config) == nil ||
			n == nil || n.Status == state.NodeRemoved || n.Mode >= state.Draining
	})
	// Asked again, since the controllers of a new leader may only now have said what they replace.
	void := slices.DeleteFunc(s.doubted, func(key state.InstanceKey) bool { return !s.isVoid(key) })
	s.toKeep, s.doubted = nil, nil
	return s.logAllocations(state.Allocate{Allocations: kept}, void)
}
