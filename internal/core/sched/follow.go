package sched

import (
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Sync takes in the writer's journal. It gives no command.
//
// The state is already at the journal's end, so a job or configuration that a
// change names may be gone. Its tasks have then ended or been reconfigured by a
// later change, and are passed over until that one. Whatever must be read from the
// state is left until all changes are in, when mirror and state agree again.
func (s *Scheduler) Sync() {
	changes := s.journal.Next()
	for i := range changes {
		s.noteRoomToKeep(&changes[i])
		s.runs.Note(&changes[i])
		if task := &changes[i].Task; changes[i].Kind == state.TaskChanged && task.State.Ended() {
			s.terms.End(task.ID)
		}
	}
	for i := range changes {
		if s.reshapes(&changes[i]) {
			// With other guarantees, what was a loop may be a rightful eviction.
			s.chains = chains{}
			learned := s.cluster.Learned()
			s.rebuild()
			s.cluster.Recall(learned)
			return
		}
	}
	s.cluster.FollowNames()
	s.syncing = true
	for i := range changes {
		s.follow(&changes[i])
	}
	s.catchUp()
}

func (s *Scheduler) catchUp() {
	s.followVolumes()
	for _, key := range s.instances {
		s.followInstance(key)
	}
	s.instances = s.instances[:0]
	s.endSync()
	s.reviewGangs()
	s.cluster.Tidy()
}

// reshapes reports whether a change is one of the rare ones after which it is
// simplest to start again from the state.
func (s *Scheduler) reshapes(change *state.Change) bool {
	if change.Kind == state.NodeChanged {
		known, now := s.cluster.Node(change.Node), s.state.Node(change.Node)
		return known != nil && now != nil && known.Pool.Name != now.Pool
	}
	return change.Kind == state.QueuesChanged || change.Kind == state.ReservationChanged
}

func (s *Scheduler) follow(change *state.Change) {
	switch change.Kind {
	case state.TaskChanged:
		s.followTask(&change.Task, change.From)
	case state.TaskReconfigured:
		s.followReconfigured(change.Task, change.Was)
	case state.TaskReleased:
		if n := s.cluster.Node(change.Task.Node); n != nil {
			n.Release(change.Task.ID)
			s.noteExit(n)
		}
		s.noteVolumesFreed(&change.Task)
	case state.VolumeChanged:
		s.volumesOn, s.footingsStale = append(s.volumesOn, change.Node), true
	case state.AllocationChanged:
		s.instances = append(s.instances, change.Instance)
	case state.InstanceChanged:
		if j := s.cluster.KnownJob(change.Instance.Job()); j != nil && (s.jobs.Get(j.ID) != nil || j.HasAllocations()) {
			s.doubtGang(s.jobs.Get(j.ID))
			// Bindings and current tasks change one by one, so in a run only replacements can be affected.
			for i := range state.InstanceKey(change.Following) + 1 {
				if key := change.Instance + i; change.Following == 0 || s.replacing[key] != 0 {
					s.instances = append(s.instances, key)
				}
			}
		}
	case state.NodeChanged:
		s.followNode(change.Node)
	case state.JobChanged:
		s.followJob(change.Job)
	case state.RoleChanged:
		s.cluster.FollowRole(change.Name)
	}
}

func (s *Scheduler) followNode(id state.NodeID) {
	n := s.cluster.FollowNode(id, s.reachable[id])
	if n != nil && (n.Free.RevocableFree.At(resource.CPUsAt) < 0 || n.Free.RevocableFree.At(resource.MemAt) < 0) {
		s.shrunk = append(s.shrunk, n)
	}
}

func (s *Scheduler) followJob(id state.JobID) {
	mirrored, record := s.cluster.KnownJob(id), s.state.Job(id)
	if mirrored == nil || record == nil {
		return
	}
	s.cluster.Redefine(mirrored, record)
	s.noteUpdateEnded(mirrored, record)
	j := s.jobs.Get(id)
	if j == nil {
		return
	}
	// A job that becomes a gang, or ceases to be, has its tasks in other requests.
	if s.doubtGang(j); j.gang != mirrored.Gang {
		for _, r := range j.requests {
			r.tidy()
			for _, task := range r.tasks {
				s.instances = append(s.instances, state.KeyOf(id, task.Instance))
			}
		}
	}
}

// followTask mirrors a task's move from one state to the next.
func (s *Scheduler) followTask(task *state.Task, from job.State) {
	if from.Placed() && task.State.Placed() && from.Stopping() == task.State.Stopping() {
		if o := s.cluster.Task(task.ID); o != nil && task.State == job.Running {
			o.Started()
		}
		return
	}
	if s.replacing[task.Key()] != 0 || s.cluster.Allocation(task.Key()) != nil {
		s.instances = append(s.instances, task.Key())
	}
	if from == job.Pending {
		s.dequeue(task)
	}
	var config *mirror.Config
	switch {
	case task.State == job.Pending:
		config = s.enqueue(task)
	case task.State.Placed() && !from.Placed():
		config = s.occupy(task)
	case task.State.Placed():
		if o := s.cluster.Task(task.ID); o != nil {
			o.Stop()
		}
	case from.Placed():
		s.vacate(task)
	}
	// The GPU packer learns from each task once.
	if config != nil && from != job.Pending {
		config.Shape.Pool.Packer.See(config.Shape.Kind())
	}
	s.doubtGang(s.jobs.Get(task.Job))
}

// followReconfigured gives a task another configuration. It keeps its age, its
// place in line and the room that is kept for it.
func (s *Scheduler) followReconfigured(task state.Task, was state.ConfigID) {
	if task.State == job.Pending {
		before := task
		before.Config = was
		s.dequeue(&before)
		s.enqueue(&task)
	} else if task.State.Placed() {
		if o := s.cluster.Task(task.ID); o != nil {
			s.cluster.Remove(o)
		}
		s.occupy(&task)
	}
}

// configOf returns a task's job and configuration, which the caller must release; or nil.
func (s *Scheduler) configOf(id state.JobID, config state.ConfigID, footing state.Footing) (*mirror.Job, *mirror.Config) {
	j := s.cluster.Job(id)
	if j == nil {
		return nil, nil
	}
	return j, s.cluster.Use(config, j.Service, footing)
}

func (s *Scheduler) occupy(task *state.Task) *mirror.Config {
	j, config := s.configOf(task.Job, task.Config, state.Footing{})
	if config == nil {
		return nil
	}
	defer s.cluster.Release(config)
	if n := s.cluster.Node(task.Node); n != nil {
		o := &mirror.Occupant{
			Task: task.ID, Instance: task.Instance, Job: j, Config: config, Node: n, GPUs: task.GPUs, Ports: s.portsOf(task, config.Config), Placed: task.PlacedAt,
		}
		if s.cluster.Add(o); task.State.Stopping() {
			o.Stop()
		}
	}
	return config
}

func (s *Scheduler) portsOf(task *state.Task, config *state.Config) []uint16 {
	if len(config.Ports) == 0 {
		return nil
	}
	return s.state.Detail(task.ID).Ports
}

func (s *Scheduler) vacate(task *state.Task) {
	if o := s.cluster.Task(task.ID); o != nil {
		if len(o.Config.Volumes) > 0 {
			s.noteVolumesFreed(task)
		}
		if s.cluster.Remove(o); task.Lingering {
			o.Node.Linger(task.ID, o.Config.Config, o.GPUs, o.Ports)
		}
		s.noteExit(o.Node)
	}
}

// followInstance takes in what the state now says of an instance beyond its tasks.
func (s *Scheduler) followInstance(key state.InstanceKey) {
	s.followAllocation(key)
	s.followReplacement(key)
	s.refile(key)
	s.doubtAllocation(key)
}

func (s *Scheduler) rebuild() {
	s.derived = derived{
		cluster: mirror.New(s.writer, mirror.Options{Runs: s.runs, Terms: s.terms, UsageHalfLife: s.options.UsageHalfLife}),
		pools:   map[*mirror.Pool]*pool{}, jobs: lists.Table[state.JobID, waitingJob]{},
		apart: map[state.TaskID]*request{}, replacements: map[state.InstanceKey]*request{}, held: map[*mirror.Node][]*heldRoom{},
	}
	s.parked, s.awaited = map[*mirror.Node][]*request{}, map[*mirror.Node][]state.InstanceKey{}
	s.cluster.OnChange = func(n *mirror.Node) {
		s.disturbHolds(n)
		s.unpark(n)
	}
	for n := range s.state.Nodes() {
		s.followNode(n.ID)
	}
	s.cluster.Load(func() {
		for task := range s.state.Tasks(0) {
			if task.State == job.Pending || task.State.Placed() {
				s.followTask(&task, 0)
			} else if task.Lingering {
				config := s.state.Config(task.Config)
				s.cluster.Node(task.Node).Linger(task.ID, config, task.GPUs, s.portsOf(&task, config))
			}
		}
	})
	for a := range s.state.Allocations() {
		s.instances = append(s.instances, a.Instance)
	}
	s.instances = append(s.instances, slices.Sorted(maps.Keys(s.replacing))...)
	s.catchUp()
}
