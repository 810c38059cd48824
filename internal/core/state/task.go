package state

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Task is one attempt at one instance. It holds no pointer, so that a million
// of them cost the garbage collector nothing.
type Task struct {
	ID     TaskID
	Job    JobID
	Config ConfigID
	// Previous is the instance's task before this one.
	Previous TaskID
	// Since is its place in line, which the replacement of an evicted task keeps.
	Since   Time
	Created Time
	// PlacedAt is when it was ASSIGNED, and StartedAt when its node first said that
	// it had started; they mean something only if Node and Started are set.
	PlacedAt  Time
	StartedAt Time
	// Changed is when it entered its state.
	Changed Time
	// GPUs has a bit for each of its node's devices that it uses.
	GPUs     uint64
	Instance uint32
	Node     NodeID
	ExitCode int16
	State    job.State
	// Before is the state that it left for this one.
	Before  job.State
	Reason  job.Reason
	Started bool
	// Exited says that ExitCode is known.
	Exited bool
	// Lingering is set on an ended task whose processes may still exist. It
	// keeps its room on the node, and nothing else, until it is released.
	Lingering bool
}

// Key returns the key of the task's instance.
func (t Task) Key() InstanceKey { return KeyOf(t.Job, t.Instance) }

// Unhealthy reports whether the task was RUNNING, and now fails its health check.
// It is STARTING again meanwhile, so it is out of discovery and counts as down.
func (t Task) Unhealthy() bool { return t.State == job.Starting && t.Reason == job.ReasonUnhealthy }

// Leaving reports whether the task is RUNNING only until its node has ended what
// is left of it. It is out of discovery meanwhile.
func (t Task) Leaving() bool { return t.State == job.Running && t.Reason != job.NoReason }

// Evicted reports whether the task is being stopped to give up its room or its
// node, and so is due the warning that its checkpoint asks for.
func (t Task) Evicted() bool { return t.State == job.Preempting || t.State == job.Draining }

// HoldsNode reports whether the task takes room on its node.
func (t Task) HoldsNode() bool { return t.State.Placed() || t.Lingering }

// Detail is the part of a task that most tasks lack.
type Detail struct {
	// Ports are in the order of the configuration's port names.
	Ports []uint16 `cbor:"1,keyasint,omitempty"`
	// Message says more about its Reason.
	Message string `cbor:"2,keyasint,omitempty"`
	Used    Used   `cbor:"3,keyasint,omitzero"`
}

// Used is what a node has measured of a task that has ended.
type Used struct {
	CPUMillis int64 `cbor:"1,keyasint,omitempty"`
	// PeakMem is in MiB, and 0 only if nothing was measured.
	PeakMem uint32 `cbor:"2,keyasint,omitempty"`
	// Signal is the one that killed its command, if any did.
	Signal uint8 `cbor:"3,keyasint,omitempty"`
}

// Task returns a task.
func (s *State) Task(id TaskID) (Task, bool) { return s.tasks.get(id) }

// Detail returns a task's ports and message.
func (s *State) Detail(id TaskID) Detail { return s.details.at(id) }

// Tasks yields the tasks from the given id upwards, which is oldest first.
func (s *State) Tasks(first TaskID) iter.Seq[Task] { return s.tasks.values(first) }

// TaskCounts returns the number of tasks in each state.
func (s *State) TaskCounts() *TaskCounts { return &s.taskCounts }

// ActiveTask returns the current task of an instance, and whether it has not ended.
func (s *State) ActiveTask(key InstanceKey) (Task, bool) {
	task, _ := s.Task(s.Instance(key).Task)
	return task, task.State.Active()
}

// OutgoingTask returns the outgoing task of an instance, and whether it has not ended.
func (s *State) OutgoingTask(instance Instance) (Task, bool) {
	if instance.Outgoing == 0 {
		return Task{}, false
	}
	task, _ := s.Task(instance.Outgoing)
	return task, task.State.Active()
}

// TasksOf yields an instance's tasks that have not ended, the outgoing one first.
func (s *State) TasksOf(instance Instance) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		if task, active := s.OutgoingTask(instance); active && !yield(task) {
			return
		}
		if task, _ := s.Task(instance.Task); task.State.Active() {
			yield(task)
		}
	}
}

// ActiveTasks yields a job's tasks that have not ended, in order of instance.
func (s *State) ActiveTasks(id JobID) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for _, instance := range s.Instances(id, 0) {
			for task := range s.TasksOf(instance) {
				if !yield(task) {
					return
				}
			}
		}
	}
}

// History yields the tasks of an instance that are remembered, newest first.
func (s *State) History(instance Instance) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		first, remembered := s.Task(instance.FirstFailure)
		for task, ok := s.Task(instance.Newest()); ok; task, ok = s.Task(task.Previous) {
			if remembered = remembered && task.ID != first.ID; !yield(task) {
				return
			}
		}
		// Those between may have been dropped.
		if remembered {
			yield(first)
		}
	}
}

// NodeTasks yields the tasks that hold a node, oldest first.
func (s *State) NodeTasks(node NodeID) iter.Seq[Task] {
	return func(yield func(Task) bool) {
		if n := s.Node(node); n != nil {
			for _, id := range n.tasks {
				if !yield(s.tasks.at(id)) {
					return
				}
			}
		}
	}
}

// postTask enters a task's move from one state to its present one into the
// ledgers, all but its node's. State 0 is not to exist.
func (s *State) postTask(j *Job, c *Config, task Task, from job.State) {
	if from != 0 {
		j.Tasks[from]--
		s.taskCounts[from]--
	}
	j.Tasks[task.State]++
	s.taskCounts[task.State]++
	s.postUse(c, from, task.State)
	if change := count(task.State.Active()) - count(from.Active()); change != 0 {
		s.chargeTasks(j, task.Instance, c, change)
	}
	// A job starts to run with its first placed task, and stops with its last.
	if change := count(task.State.Placed()) - count(from.Placed()); change != 0 && j.PlacedTasks() == count(change > 0) {
		s.postJobs(s.Config(j.Config()), 0, change)
	}
}

// putTask stores a task that has just entered its state.
func (s *State) putTask(j *Job, c *Config, task Task, message string) {
	task.Changed = s.Now()
	s.tasks.set(task.ID, task)
	s.postTask(j, c, task, task.Before)
	s.note(Change{Kind: TaskChanged, From: task.Before, Task: task, Node: task.Node, Job: task.Job, Instance: task.Key()})
	s.emit(Event{
		Kind: TaskEvent, Job: task.Job, Task: task.ID, Instance: task.Instance, Node: task.Node,
		State: task.State, Reason: task.Reason, Exited: task.Exited, ExitCode: task.ExitCode, Message: message,
	})
}
